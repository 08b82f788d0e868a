#include "daemon/rotation.h"

#include "base/clock.h"

#define SLEEPERS_PERIOD (10 * NS_PER_S)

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
	if (rotation->is_open && rotation->trailer) {
		window_range_add(&rotation->unsent, rotation->trailer);
		send(rotation, true);
	}
	rotation->is_open = false;
}

static void begin_file(struct rotation *rotation, struct window_part_label preamble)
{
	struct machine_info machine = session_machine(rotation->flight->session);

	rotation_finish(rotation);
	window_range_open(&rotation->unsent, &machine, preamble);
	rotation->is_open = rotation->is_new = true;
	rotation->awaits_preamble = false;
	rotation->bytes = 0;
	rotation->due = preamble.time + rotation->period;
}

void rotation_take_part(struct rotation *rotation, struct window_part *part)
{
	bool is_preamble =
		part->label.kind == WINDOW_PART_PREAMBLE || part->label.kind == WINDOW_PART_SECTIONS;

	if (part->label.kind == WINDOW_PART_SECTIONS && !rotation->in_preamble)
		return;
	if (is_preamble && !rotation->in_preamble) {
		rotation->takes_preamble = !rotation->is_open || rotation->archive->trace_is_broken ||
					   is_due(rotation, part->label.time);
		if (rotation->takes_preamble)
			begin_file(rotation, part->label);
	}
	rotation->in_preamble = is_preamble;
	if (part->label.kind == WINDOW_PART_TRAILER) {
		window_part_drop(rotation->trailer);
		rotation->trailer = window_part_hold(part);
	} else if (!is_preamble || rotation->takes_preamble) {
		window_range_add(&rotation->unsent, part);
		/*
		 * The preamble does not count, or one above the size limit would start a new file at every
		 * cut.
		 */
		rotation->bytes += is_preamble ? 0 : part->size;
	}
}

uint64_t rotation_advance(struct rotation *rotation)
{
	uint64_t now = session_watermark(rotation->flight->session);

	if (!rotation->awaits_preamble && is_due(rotation, now) && now > rotation->flight->last_preamble) {
		/* A hang has no wakeup, so without this no file would say what it waits for. */
		if (now >= rotation->flight->engine.facts.all_taken_at + SLEEPERS_PERIOD)
			facts_budget_take_all(&rotation->flight->engine.facts, now);
		flight_cut(rotation->flight);
		rotation->awaits_preamble = true;
	}
	send(rotation, false);
	return rotation->period && rotation->due > now ? rotation->due : UINT64_MAX;
}

void rotation_release(struct rotation *rotation)
{
	window_range_release(&rotation->unsent);
	window_part_drop(rotation->trailer);
}
