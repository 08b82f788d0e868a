#include "daemon/window_range.h"

#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/units.h"
#include "perfetto/backdated.h"

enum {
	SMALL_CHUNK = 1024
};

static void add_own(struct window_range *range, struct window_part *part)
{
	if (!part || !ARRAY_RESERVE(range->parts, range->capacity, range->count + 1)) {
		window_part_drop(part);
		range->is_broken = true;
		return;
	}
	range->parts[range->count++] = part;
	range->bytes += part->size;
}

/* Frees the stream, which can be NULL. */
static void add_packets(struct window_range *range, struct schedscope_stream *packets)
{
	struct window_part *part =
		packets ? window_part_new(range->first, schedscope_stream_size(packets)) : NULL;

	range->is_broken |= part && schedscope_stream_heap_copy(packets, part->bytes, part->size) < 0;
	schedscope_stream_free(packets);
	add_own(range, part);
}

void window_range_open(struct window_range *range, const struct machine_info *machine,
		       struct window_part_label preamble)
{
	struct packet_stream out = { .bytes = schedscope_stream_new_heap(SMALL_CHUNK) };

	range->first = range->last = preamble;
	range->wall_start = machine_wall_time(machine, preamble.time);
	if (out.bytes)
		packets_write_opening(&out, machine, preamble.time);
	add_packets(range, out.bytes);
}

void window_range_add(struct window_range *range, struct window_part *part)
{
	if (part->label.kind == WINDOW_PART_LEDGER) {
		struct ledger news;

		memcpy(&news, part->bytes, sizeof(news));
		ledger_merge(&range->left_out, &news);
		return;
	}
	if (part->label.kind != WINDOW_PART_BACKDATED) {
		range->last = part->label;
		add_own(range, window_part_hold(part));
		return;
	}

	struct packet_stream out = { .bytes = schedscope_stream_new_heap(SMALL_CHUNK) };
	struct backdated item;

	memcpy(&item, part->bytes, sizeof(item));
	range->is_broken |= out.bytes && !backdated_write(&out, &item, range->first.time);
	add_packets(range, out.bytes);
}

void window_range_add_left_out(struct window_range *range, const struct ledger *left_out, uint64_t time)
{
	struct packet_stream out = { .bytes = schedscope_stream_new_heap(SMALL_CHUNK) };

	if (out.bytes)
		packets_write_watermark(&out, time, left_out);
	add_packets(range, out.bytes);
	ledger_merge(&range->left_out, left_out);
}

void window_range_add_bytes(struct window_range *range, const void *bytes, size_t size)
{
	struct window_part *part = window_part_new(range->first, size);

	if (part)
		memcpy(part->bytes, bytes, size);
	add_own(range, part);
}

struct window_range_text window_range_describe(const struct window_range *range, uint64_t marked_at)
{
	uint64_t start = range->first.time;
	struct window_range_text out;
	char mark[80] = "";

	if (marked_at >= start)
		snprintf(mark, sizeof(mark), "; the trigger is marked at +%.3fs",
			 (double)(marked_at - start) / NS_PER_S);
	else if (marked_at)
		snprintf(mark, sizeof(mark), "; the stall began %.12s before its start",
			 units_duration(start - marked_at).text);
	snprintf(out.text, sizeof(out.text), "%.12s, %.12s%s. Lost: %s.",
		 units_duration(range->last.time - start).text, units_size(range->bytes).text, mark,
		 ledger_summarize(&range->left_out, 0).text);
	return out;
}

int window_range_write(const struct window_range *range, int fd)
{
	int rc = range->is_broken ? -ENOMEM : 0;

	for (size_t i = 0; rc == 0 && i < range->count; i++)
		rc = file_write(fd, range->parts[i]->bytes, range->parts[i]->size);
	return rc;
}

struct window_range window_range_take(struct window_range *range)
{
	struct window_range taken = *range;

	*range = (struct window_range){ .first = taken.first,
					.last = taken.last,
					.wall_start = taken.wall_start };
	return taken;
}

void window_range_release(struct window_range *range)
{
	for (size_t i = 0; i < range->count; i++)
		window_part_drop(range->parts[i]);
	free(range->parts);
	*range = (struct window_range){ 0 };
}
