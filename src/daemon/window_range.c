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

static void add_own(struct clip *clip, struct piece *piece)
{
	if (!piece || !ARRAY_RESERVE(clip->pieces, clip->capacity, clip->count + 1)) {
		piece_drop(piece);
		clip->out_of_memory = true;
		return;
	}
	clip->pieces[clip->count++] = piece;
	clip->bytes += piece->size;
}

/* Frees the stream, which can be NULL. */
static void add_packets(struct clip *clip, struct schedscope_stream *packets)
{
	struct piece *piece = packets ? piece_new(clip->first, schedscope_stream_size(packets)) : NULL;

	clip->out_of_memory |= piece && schedscope_stream_heap_copy(packets, piece->bytes, piece->size) < 0;
	schedscope_stream_free(packets);
	add_own(clip, piece);
}

void clip_open(struct clip *clip, const struct machine_info *machine, struct piece_label head)
{
	struct packet_stream out = { .bytes = schedscope_stream_new_heap(SMALL_CHUNK) };

	clip->first = clip->last = head;
	clip->wall_start = machine_wall_time(machine, head.time);
	if (out.bytes)
		packets_write_opening(&out, machine, head.time);
	add_packets(clip, out.bytes);
}

void clip_add(struct clip *clip, struct piece *piece)
{
	if (piece->label.kind == PIECE_LEDGER) {
		struct ledger news;

		memcpy(&news, piece->bytes, sizeof(news));
		ledger_merge(&clip->left_out, &news);
		return;
	}
	if (piece->label.kind != PIECE_BACKDATED) {
		clip->last = piece->label;
		add_own(clip, piece_hold(piece));
		return;
	}

	struct packet_stream out = { .bytes = schedscope_stream_new_heap(SMALL_CHUNK) };
	struct backdated item;

	memcpy(&item, piece->bytes, sizeof(item));
	clip->out_of_memory |= out.bytes && !backdated_write(&out, &item, clip->first.time);
	add_packets(clip, out.bytes);
}

void clip_add_left_out(struct clip *clip, const struct ledger *left_out, uint64_t time)
{
	struct packet_stream out = { .bytes = schedscope_stream_new_heap(SMALL_CHUNK) };

	if (out.bytes)
		packets_write_watermark(&out, time, left_out);
	add_packets(clip, out.bytes);
	ledger_merge(&clip->left_out, left_out);
}

void clip_add_bytes(struct clip *clip, const void *bytes, size_t size)
{
	struct piece *piece = piece_new(clip->first, size);

	if (piece)
		memcpy(piece->bytes, bytes, size);
	add_own(clip, piece);
}

struct clip_text clip_describe(const struct clip *clip, uint64_t marked_at)
{
	uint64_t start = clip->first.time;
	struct clip_text out;
	char mark[80] = "";

	if (marked_at >= start)
		snprintf(mark, sizeof(mark), "; the trigger is marked at +%.3fs",
			 (double)(marked_at - start) / NS_PER_S);
	else if (marked_at)
		snprintf(mark, sizeof(mark), "; the stall began %.12s before its start",
			 units_duration(start - marked_at).text);
	snprintf(out.text, sizeof(out.text), "%.12s, %.12s%s. Lost: %s.",
		 units_duration(clip->last.time - start).text, units_size(clip->bytes).text, mark,
		 ledger_summarize(&clip->left_out, 0).text);
	return out;
}

int clip_write(const struct clip *clip, int fd)
{
	int rc = clip->out_of_memory ? -ENOMEM : 0;

	for (size_t i = 0; rc == 0 && i < clip->count; i++)
		rc = file_write(fd, clip->pieces[i]->bytes, clip->pieces[i]->size);
	return rc;
}

struct clip clip_take(struct clip *clip)
{
	struct clip taken = *clip;

	*clip = (struct clip){ .first = taken.first, .last = taken.last, .wall_start = taken.wall_start };
	return taken;
}

void clip_release(struct clip *clip)
{
	for (size_t i = 0; i < clip->count; i++)
		piece_drop(clip->pieces[i]);
	free(clip->pieces);
	*clip = (struct clip){ 0 };
}
