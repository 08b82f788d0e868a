#include "input/perf_data.h"

#include <linux/perf_event.h>

#include "input/perf_tasks.h"
#include "input/raw_events.h"

enum {
	PIPE_HEADER_SIZE = 16,
	RECORDS_PER_READ = 512,
	/* Neighbouring rounds overlap, and a loss is reported one round after it began. */
	OPEN_ROUNDS = 2,
	MISC_FILTERED_BY_BPF = 1 << 15
};

struct perf_data {
	struct import *import;
	struct input file; /* A file is read through this, since its formats follow its data. */
	struct perf_header header;
	struct perf_records records;
	struct perf_tasks tasks;
	struct raw_events events;
	uint64_t latest;
	uint64_t round_ends[OPEN_ROUNDS]; /* The latest time at the end of each, oldest first. */
	uint64_t placed_losses;
	uint64_t total_losses;
};

static bool recognises(const struct input *input)
{
	return input_starts_with(input, "PERFILE2");
}

static int open_data(void *state, struct import *import, struct schedscope_error *err)
{
	struct perf_data *data = state;
	struct cursor start = { input_bytes(import->input), input_size(import->input), false };

	*data = (struct perf_data){ .import = import,
				    .file.fd = -1,
				    .header.import = import,
				    .records = { .input = import->input, .end = UINT64_MAX },
				    .events.import = import };
	cursor_u64(&start);
	if (cursor_u64(&start) == PIPE_HEADER_SIZE) {
		input_skip(import->input, PIPE_HEADER_SIZE);
		return 0;
	}

	int fd = data->file.fd = input_as_file(import->input, err);
	int rc = fd < 0 ? fd : perf_header_read(&data->header, fd, err);

	if (rc < 0)
		return rc;
	import->bytes_total = (uint64_t)lseek(fd, 0, SEEK_END);
	data->file.offset = data->header.data_start;
	data->records = (struct perf_records){ .input = &data->file, .end = data->header.data_end };
	if (lseek(fd, (off_t)data->header.data_start, SEEK_SET) < 0)
		return error_set(err, -EBADMSG, "is a perf.data whose header is corrupt");
	return 0;
}

static int too_short(const struct perf_data *data, struct schedscope_error *err)
{
	return perf_records_corrupt(&data->records, "a record that is too short for its fields", err);
}

static int take_sample(struct perf_data *data, struct cursor body, struct schedscope_error *err)
{
	struct import *import = data->import;
	struct perf_sample sample;

	if (!perf_sample_read(&data->header, body, &sample))
		return too_short(data, err);
	if (!sample.attr->is_tracepoint || sample.raw.left < RAW_HEADER_SIZE) {
		import->translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
		return 0;
	}
	if (!sample.has_cpu || !(sample.attr->sample_type & PERF_SAMPLE_TIME))
		return error_set(err, -ENODATA,
				 "has events without a time or a CPU; record them with 'perf sched record'");

	struct event event = import_event(import, sample.time, sample.cpu);

	data->latest = MAX(data->latest, sample.time);
	perf_tasks_see(&data->tasks, import, &sample, event.time);
	if ((data->events.tep = data->header.tep))
		raw_events_import(&data->events, event, sample.raw.next, sample.raw.left);
	else
		raw_events_guess(import, event, sample.raw.next, sample.raw.left);
	return 0;
}

static int take_loss(struct perf_data *data, struct perf_record record, struct schedscope_error *err)
{
	struct cursor in = record.body;
	struct perf_sample trailer;

	if (!perf_sample_read_trailer(&data->header, record.body, &trailer))
		return too_short(data, err);
	if (record.type == PERF_RECORD_LOST_SAMPLES) {
		if (trailer.attr->is_tracepoint && !(record.misc & MISC_FILTERED_BY_BPF))
			data->total_losses += cursor_u64(&in);
		return 0;
	}
	/* A buffer is shared, so it does not matter which event reports that it was full. */
	if (record.type == PERF_RECORD_LOST || trailer.attr->is_tracepoint) {
		cursor_u64(&in);

		uint64_t count = record.type == PERF_RECORD_LOST ? cursor_u64(&in) : 0;

		data->placed_losses += count;
		if (trailer.has_cpu)
			import_loss(data->import, trailer.cpu, count);
	}
	return 0;
}

/* With --overwrite, each buffer is written backwards and rounds promise nothing. */
static void end_round(struct perf_data *data)
{
	if (!data->import->is_overwritten)
		import_promise(data->import, data->round_ends[0]);
	memmove(data->round_ends, data->round_ends + 1, sizeof(data->round_ends) - sizeof(*data->round_ends));
	data->round_ends[OPEN_ROUNDS - 1] = data->latest;
}

static int take_attr(struct perf_data *data, struct cursor body, struct schedscope_error *err)
{
	struct cursor start = body;
	struct cursor attr = cursor_take(&body, cursor_u64(&start) >> 32); /* Its size follows its type. */

	if (attr.left < PERF_ATTR_SIZE_VER0)
		return too_short(data, err);
	return perf_header_add_attr(&data->header, attr, body, err);
}

static int take_tracing_data(struct perf_data *data, struct cursor body, struct schedscope_error *err)
{
	uint32_t size = cursor_u32(&body);

	if (size > PERF_SECTION_LIMIT)
		return perf_records_corrupt(&data->records, "formats above the limit of 64 MiB", err);

	int rc = perf_records_payload(&data->records, size, &body, err);

	return rc ? rc : perf_header_add_feature(&data->header, PERF_FEATURE_TRACING_DATA, body, err);
}

/* Each id is listed with the thread that its event follows, or with -1 if that sees a whole CPU. */
static void take_id_index(struct perf_data *data, struct cursor in)
{
	for (uint64_t count = cursor_u64(&in); count && !in.is_overrun; count--) {
		struct {
			uint64_t id, index, cpu;
			int64_t tid;
		} entry = { 0 };

		cursor_copy(&in, &entry, sizeof(entry));

		const struct perf_attr *attr = map_get(&data->header.attrs_by_id, entry.id);

		if (attr && attr->is_tracepoint && (int32_t)entry.tid > 0)
			data->import->translator->info.machine.features |= FEATURE_NO_SWITCH_INS;
	}
}

static int take_record(struct perf_data *data, struct perf_record record, struct schedscope_error *err)
{
	uint64_t feature;

	if (record.type < PERF_USER_ATTR && !data->header.attr_count)
		return perf_records_corrupt(&data->records, "a record before any event is declared", err);
	switch (record.type) {
	case PERF_RECORD_SAMPLE:
		return take_sample(data, record.body, err);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
		return perf_tasks_add(&data->tasks, &data->header, record) ? 0 : too_short(data, err);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
	case PERF_RECORD_THROTTLE:
		return take_loss(data, record, err);
	case PERF_USER_FINISHED_ROUND:
		end_round(data);
		return 0;
	case PERF_USER_ID_INDEX:
		take_id_index(data, record.body);
		return 0;
	case PERF_USER_ATTR:
		return take_attr(data, record.body, err);
	case PERF_USER_TRACING_DATA:
		return take_tracing_data(data, record.body, err);
	case PERF_USER_FEATURE:
		feature = cursor_u64(&record.body);
		return perf_header_add_feature(&data->header, feature, record.body, err);
	default:
		return 0;
	}
}

/* The kernel reports a loss only when it next has room, so the last shows only in perf's closing totals. */
static void finish(struct perf_data *data)
{
	struct import *import = data->import;
	uint64_t unplaced = data->total_losses - MIN(data->placed_losses, data->total_losses);
	bool is_cut = data->records.is_cut || (data->file.fd >= 0 && data->records.end == UINT64_MAX);

	import->translator->info.truncated |= is_cut;
	for (uint16_t cpu = 0; (is_cut || unplaced) && cpu < TRACE_MAX_CPUS; cpu++)
		if (import->cpus[cpu].events)
			import_blind_spot(import, cpu);
	if (unplaced)
		translate_push(import->translator, LANE_TREES,
			       &(struct event){ .time = import->translator->latest,
						.kind = EVENT_LOSS,
						.loss.events = MIN(unplaced, UINT32_MAX) });
}

static int read_records(void *state, struct schedscope_error *err)
{
	struct perf_data *data = state;
	const struct translator *translator = data->import->translator;
	struct perf_record record = { 0 };
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < RECORDS_PER_READ && !translator->excess; i++) {
		if ((rc = perf_records_next(&data->records, &record, err)) == 0)
			rc = take_record(data, record, err);
		if (translator->damage)
			return perf_records_corrupt(&data->records, translator->damage, err);
	}
	data->import->bytes_done = data->file.offset;
	if (rc > 0)
		finish(data);
	return rc;
}

static void release(void *state)
{
	struct perf_data *data = state;

	raw_events_release(&data->events);
	perf_tasks_release(&data->tasks);
	perf_records_release(&data->records);
	perf_header_release(&data->header);
	input_release(&data->file);
	close_scoped(&data->file.fd);
}

const struct import_format perf_data_format = {
	.recognises = recognises,
	.state_size = sizeof(struct perf_data),
	.open = open_data,
	.read = read_records,
	.release = release,
	.promises = true,
	.remedy = "record them with 'perf sched record'",
};
