#include "daemon/history.h"

#include "base/macros.h"

/* Programs' events may fill what is free, but are sure of only this part of the memory. */
enum {
	APP_SHARE_DIVISOR = 4
};

static bool is_start(const struct window_part *part)
{
	return part->label.kind == WINDOW_PART_PREAMBLE || part->label.kind == WINDOW_PART_SECTIONS;
}

static uint64_t memory_of(const struct window_part *part)
{
	return sizeof(*part) + part->size;
}

/* The open sections of two cuts are neighbours in their list if no program wrote in between. */
static bool continues_start(const struct window_part *part, const struct window_part *next)
{
	return is_start(part) && next->label.kind == part->label.kind &&
	       (part->label.kind == WINDOW_PART_PREAMBLE || next->number == part->number + 1);
}

void history_add(struct history *history, struct window_part *part)
{
	enum window_part_kind kind = part->label.kind;
	struct window_part_list *list =
		kind == WINDOW_PART_APPS || kind == WINDOW_PART_SECTIONS ? &history->apps : &history->sched;

	part->next = NULL;
	part->number = ++history->parts;
	if (kind == WINDOW_PART_TRAILER) {
		window_part_drop(history->trailer);
		history->trailer = part;
		return;
	}
	if (!is_start(part)) {
		list->bytes_since += memory_of(part);
	} else {
		list->start_bytes = part->size +
				    (list->last && continues_start(list->last, part) ? list->start_bytes : 0);
		list->bytes_since = 0;
	}
	*(list->last ? &list->last->next : &list->first) = part;
	list->last = part;
	list->bytes += memory_of(part);
}

/* Returns the part after the preamble or the open sections that begin with this part, or NULL. */
static struct window_part *after_start(struct window_part *part)
{
	while (part->next && continues_start(part, part->next))
		part = part->next;
	return part->next;
}

/* Returns the next place in its list from which a trace can be read, or NULL. */
static struct window_part *next_start(struct window_part *part)
{
	for (part = part ? after_start(part) : NULL; part && !is_start(part);)
		part = part->next;
	return part;
}

/* Returns that preamble's open sections, or else the earliest after it; NULL if they have yet to come. */
static struct window_part *sections_from(const struct history *history, const struct window_part *preamble)
{
	struct window_part *part = history->apps.first;

	while (part && part->number < preamble->number)
		part = next_start(part);
	return part;
}

static void drop_before(struct window_part_list *list, const struct window_part *end)
{
	while (list->first != end) {
		struct window_part *part = list->first;

		list->first = part->next;
		list->bytes -= memory_of(part);
		window_part_drop(part);
	}
}

static void begin_at(struct history *history, const struct window_part *preamble)
{
	const struct window_part *sections = sections_from(history, preamble);

	drop_before(&history->sched, preamble);
	if (sections)
		drop_before(&history->apps, sections);
}

bool history_trim(struct history *history, struct history_needs needs, struct ledger *ledger)
{
	uint64_t share = needs.memory / APP_SHARE_DIVISOR;

	for (struct window_part *preamble;
	     (preamble = next_start(history->sched.first)) && preamble->label.time <= needs.from;)
		begin_at(history, preamble);
	while (history_bytes(history) > needs.memory) {
		struct window_part *preamble = next_start(history->sched.first),
				   *sections = next_start(history->apps.first);
		bool sched_is_over = history->sched.bytes + MIN(history->apps.bytes, share) > needs.memory;

		if (history->apps.bytes > share && sections && sections->label.time <= needs.pinned_apps) {
			ledger_add(ledger, LEFT_OUT_EVICTED_APP_EVENTS,
				   sections->label.app_events - history->apps.first->label.app_events);
			drop_before(&history->apps, sections);
		} else if (sched_is_over && preamble && preamble->label.time <= needs.pinned) {
			history->evicted_until = preamble->label.time;
			begin_at(history, preamble);
		} else {
			return sched_is_over ? !preamble : !sections;
		}
	}
	return true;
}

void history_range(const struct history *history, uint64_t from, const struct machine_info *machine,
		   struct ledger *left_out, struct window_range *range)
{
	struct window_part *preamble = history->sched.first;

	for (struct window_part *later; (later = next_start(preamble)) && later->label.time <= from;)
		preamble = later;

	struct window_part *sections = sections_from(history, preamble), *next[] = { preamble, sections };
	const struct window_part *start_ends[] = { after_start(preamble), after_start(sections) };
	bool in_start[] = { true, true };

	/*
	 * The two lists are merged back into the order of their making, without their later preambles and
	 * sections.
	 */
	window_range_open(range, machine, preamble->label);
	while (next[0] || next[1]) {
		size_t list = !next[0] || (next[1] && next[1]->number < next[0]->number);

		in_start[list] &= next[list] != start_ends[list];
		if (in_start[list] || !is_start(next[list]))
			window_range_add(range, next[list]);
		next[list] = next[list]->next;
	}
	ledger_add(left_out, LEFT_OUT_EVICTED_APP_EVENTS,
		   sections->label.app_events - preamble->label.app_events);
	window_range_add_left_out(range, left_out, history->trailer->label.time);
	window_range_add(range, history->trailer);
}

void history_release(struct history *history)
{
	drop_before(&history->sched, NULL);
	drop_before(&history->apps, NULL);
	window_part_drop(history->trailer);
}
