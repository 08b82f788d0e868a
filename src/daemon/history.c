#include "daemon/history.h"

#include "base/macros.h"

/* Programs' events may fill what is free, but are sure of only this part of the memory. */
enum {
	APP_SHARE_DIVISOR = 4
};

static bool is_start(const struct piece *piece)
{
	return piece->label.kind == PIECE_HEAD || piece->label.kind == PIECE_SECTIONS;
}

static uint64_t memory_of(const struct piece *piece)
{
	return sizeof(*piece) + piece->size;
}

/* The open sections of two cuts are neighbours in their list if no program wrote in between. */
static bool continues_start(const struct piece *piece, const struct piece *next)
{
	return is_start(piece) && next->label.kind == piece->label.kind &&
	       (piece->label.kind == PIECE_HEAD || next->number == piece->number + 1);
}

void history_add(struct history *history, struct piece *piece)
{
	enum piece_kind kind = piece->label.kind;
	struct piece_list *list =
		kind == PIECE_APPS || kind == PIECE_SECTIONS ? &history->apps : &history->sched;

	piece->next = NULL;
	piece->number = ++history->pieces;
	if (kind == PIECE_TAIL) {
		piece_drop(history->tail);
		history->tail = piece;
		return;
	}
	if (!is_start(piece)) {
		list->bytes_since += memory_of(piece);
	} else {
		list->start_bytes =
			piece->size +
			(list->last && continues_start(list->last, piece) ? list->start_bytes : 0);
		list->bytes_since = 0;
	}
	*(list->last ? &list->last->next : &list->first) = piece;
	list->last = piece;
	list->bytes += memory_of(piece);
}

/* Returns the piece after the head or the open sections that begin with this one, or NULL. */
static struct piece *after_start(struct piece *piece)
{
	while (piece->next && continues_start(piece, piece->next))
		piece = piece->next;
	return piece->next;
}

/* Returns the next place in its list from which a trace can be read, or NULL. */
static struct piece *next_start(struct piece *piece)
{
	for (piece = piece ? after_start(piece) : NULL; piece && !is_start(piece);)
		piece = piece->next;
	return piece;
}

/* Returns the open sections of that head, or else the earliest after it; NULL if they have yet to come. */
static struct piece *sections_from(const struct history *history, const struct piece *head)
{
	struct piece *piece = history->apps.first;

	while (piece && piece->number < head->number)
		piece = next_start(piece);
	return piece;
}

static void drop_before(struct piece_list *list, const struct piece *end)
{
	while (list->first != end) {
		struct piece *piece = list->first;

		list->first = piece->next;
		list->bytes -= memory_of(piece);
		piece_drop(piece);
	}
}

static void begin_at(struct history *history, const struct piece *head)
{
	const struct piece *sections = sections_from(history, head);

	drop_before(&history->sched, head);
	if (sections)
		drop_before(&history->apps, sections);
}

bool history_trim(struct history *history, struct history_needs needs, struct ledger *ledger)
{
	uint64_t share = needs.memory / APP_SHARE_DIVISOR;

	for (struct piece *head; (head = next_start(history->sched.first)) && head->label.time <= needs.from;)
		begin_at(history, head);
	while (history_bytes(history) > needs.memory) {
		struct piece *head = next_start(history->sched.first),
			     *sections = next_start(history->apps.first);
		bool sched_is_over = history->sched.bytes + MIN(history->apps.bytes, share) > needs.memory;

		if (history->apps.bytes > share && sections && sections->label.time <= needs.pinned_apps) {
			ledger_add(ledger, LEFT_OUT_EVICTED_APP_EVENTS,
				   sections->label.app_events - history->apps.first->label.app_events);
			drop_before(&history->apps, sections);
		} else if (sched_is_over && head && head->label.time <= needs.pinned) {
			history->evicted_until = head->label.time;
			begin_at(history, head);
		} else {
			return sched_is_over ? !head : !sections;
		}
	}
	return true;
}

void history_clip(const struct history *history, uint64_t from, const struct machine_info *machine,
		  struct ledger *left_out, struct clip *clip)
{
	struct piece *head = history->sched.first;

	for (struct piece *later; (later = next_start(head)) && later->label.time <= from;)
		head = later;

	struct piece *sections = sections_from(history, head), *next[] = { head, sections };
	const struct piece *start_ends[] = { after_start(head), after_start(sections) };
	bool in_start[] = { true, true };

	/* The two lists are merged back into the order of their making, without their later starts. */
	clip_open(clip, machine, head->label);
	while (next[0] || next[1]) {
		size_t list = !next[0] || (next[1] && next[1]->number < next[0]->number);

		in_start[list] &= next[list] != start_ends[list];
		if (in_start[list] || !is_start(next[list]))
			clip_add(clip, next[list]);
		next[list] = next[list]->next;
	}
	ledger_add(left_out, LEFT_OUT_EVICTED_APP_EVENTS,
		   sections->label.app_events - head->label.app_events);
	clip_add_left_out(clip, left_out, history->tail->label.time);
	clip_add(clip, history->tail);
}

void history_release(struct history *history)
{
	drop_before(&history->sched, NULL);
	drop_before(&history->apps, NULL);
	piece_drop(history->tail);
}
