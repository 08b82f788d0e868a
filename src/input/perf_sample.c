#include "input/perf_sample.h"

#include <linux/perf_event.h>

#define BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define IN_TRAILER (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | AFTER_ID | PERF_SAMPLE_IDENTIFIER)

enum {
	WORD = sizeof(uint64_t),
	READ_FORMAT_LOST = 1 << 4 /* Older headers lack PERF_FORMAT_LOST. */
};

static size_t bytes_for(uint64_t fields)
{
	size_t size = 0;

	for (; fields; fields &= fields - 1)
		size += WORD;
	return size;
}

/* All events keep their id in one place. Records that perf makes up itself have none. */
static const struct perf_attr *attr_at(const struct perf_header *header, struct cursor body, size_t offset)
{
	const struct perf_attr *found = NULL;

	if (header->attrs[0]->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) {
		cursor_take(&body, offset);
		found = map_get(&header->attrs_by_id, cursor_u64(&body));
	}
	return found ? found : header->attrs[0];
}

/* Takes the fields from the thread to the CPU. */
static void take_place(struct cursor *in, uint64_t fields, struct perf_sample *out)
{
	if (fields & PERF_SAMPLE_TID) {
		out->pid = (int32_t)cursor_u32(in);
		out->tid = (int32_t)cursor_u32(in);
	}
	if (fields & PERF_SAMPLE_TIME)
		out->time = cursor_u64(in);
	cursor_take(in, bytes_for(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	out->has_cpu = fields & PERF_SAMPLE_CPU;
	if (out->has_cpu)
		out->cpu = (uint32_t)cursor_u64(in);
}

static void skip_words(struct cursor *in, uint64_t count, size_t size)
{
	cursor_take(in, MIN(count, UINT16_MAX) * size);
}

static void skip_counts(struct cursor *in, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;

	cursor_take(in,
		    bytes_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
	skip_words(in, count, WORD + bytes_for(format & (PERF_FORMAT_ID | READ_FORMAT_LOST)));
}

bool perf_sample_read(const struct perf_header *header, struct cursor in, struct perf_sample *out)
{
	uint64_t fields = header->attrs[0]->sample_type;

	*out = (struct perf_sample){
		.attr = attr_at(header, in,
				fields & PERF_SAMPLE_IDENTIFIER ? 0 : bytes_for(fields & BEFORE_ID))
	};
	fields = out->attr->sample_type;
	cursor_take(&in, bytes_for(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
	take_place(&in, fields, out);
	cursor_take(&in, bytes_for(fields & PERF_SAMPLE_PERIOD));
	if (fields & PERF_SAMPLE_READ)
		skip_counts(&in, out->attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		skip_words(&in, cursor_u64(&in), WORD);
	if (fields & PERF_SAMPLE_RAW)
		out->raw = cursor_take(&in, cursor_u32(&in));
	return !in.is_overrun;
}

bool perf_sample_read_trailer(const struct perf_header *header, struct cursor in, struct perf_sample *out)
{
	uint64_t fields = header->attrs[0]->sample_type;
	size_t id_from_end = WORD + (fields & PERF_SAMPLE_IDENTIFIER ? 0 : bytes_for(fields & AFTER_ID));

	*out = (struct perf_sample){ .attr = header->attrs[0] };
	if (!out->attr->has_trailers)
		return true;
	out->attr = attr_at(header, in, in.left - id_from_end);
	fields = out->attr->sample_type & IN_TRAILER;
	cursor_take(&in, in.left - bytes_for(fields));
	take_place(&in, fields, out);
	return !in.is_overrun;
}
