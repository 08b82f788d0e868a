#include "daemon/rotation.h"

static void send(struct rotation *rotation, bool ends)
{
	if (rotation->unsent.count)
		archive_add_to_trace(rotation->archive, &rotation->unsent, rotation->is_new, ends);
	rotation->is_new = false;
}

static bool is_due(const struct rotation *rotation, uint64_t time)
{
	return rotation->period ? time >= rotation->due : rotation->bytes >= rotation->size;
}

void rotation_finish(struct rotation *rotation)
{
	if (rotation->is_open && rotation->tail) {
		clip_add(&rotation->unsent, rotation->tail);
		send(rotation, true);
	}
	rotation->is_open = false;
}

static void begin_file(struct rotation *rotation, struct piece_label head)
{
	struct machine_info machine = capture_machine(rotation->flight->capture);

	rotation_finish(rotation);
	clip_open(&rotation->unsent, &machine, head);
	rotation->is_open = rotation->is_new = true;
	rotation->awaits_head = false;
	rotation->bytes = 0;
	rotation->due = head.time + rotation->period;
}

void rotation_take_piece(struct rotation *rotation, struct piece *piece)
{
	bool is_head = piece->label.kind == PIECE_HEAD || piece->label.kind == PIECE_SECTIONS;

	if (piece->label.kind == PIECE_SECTIONS && !rotation->in_head)
		return;
	if (is_head && !rotation->in_head) {
		rotation->takes_head = !rotation->is_open || rotation->archive->trace_is_broken ||
				       is_due(rotation, piece->label.time);
		if (rotation->takes_head)
			begin_file(rotation, piece->label);
	}
	rotation->in_head = is_head;
	if (piece->label.kind == PIECE_TAIL) {
		piece_drop(rotation->tail);
		rotation->tail = piece_hold(piece);
	} else if (!is_head || rotation->takes_head) {
		clip_add(&rotation->unsent, piece);
		/* A head that is larger than the limit must not make a file of each. */
		rotation->bytes += is_head ? 0 : piece->size;
	}
}

uint64_t rotation_advance(struct rotation *rotation)
{
	uint64_t now = capture_watermark(rotation->flight->capture);

	if (!rotation->awaits_head && is_due(rotation, now) && now > rotation->flight->last_head) {
		flight_cut(rotation->flight);
		rotation->awaits_head = true;
	}
	send(rotation, false);
	return rotation->period && rotation->due > now ? rotation->due : UINT64_MAX;
}

void rotation_release(struct rotation *rotation)
{
	clip_release(&rotation->unsent);
	piece_drop(rotation->tail);
}
