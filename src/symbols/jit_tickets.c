#include "symbols/jit_tickets.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"

/* No stack is unwound as late as this. */
#define LONGEST_DELAY (10 * NS_PER_S)

enum {
	MOST_TICKETS = 1 << 16
};

struct ticket {
	uint64_t address;
	uint64_t first; /* The times of its first and last frames. */
	uint64_t last;
	uint32_t number;
	uint32_t function; /* The number of the function that its first frame was taken for, or 0. */
};

uint32_t jit_tickets_take(struct jit *jit, uint64_t address, uint64_t time,
			  const struct jit_function *function)
{
	struct ticket *ticket = map_get(&jit->tickets, address);

	if (!ticket) {
		if (jit->tickets.count == MOST_TICKETS || jit->spaces->last_ticket == UINT32_MAX ||
		    !(ticket = map_get_or_add(&jit->tickets, address, sizeof(*ticket))))
			return 0;
		*ticket = (struct ticket){ address, time, time, ++jit->spaces->last_ticket,
					   function ? function->number : 0 };
	}
	ticket->first = MIN(ticket->first, time);
	ticket->last = MAX(ticket->last, time);
	return ticket->number;
}

static void add_name(struct jit *jit, struct late_name *header, const struct jit_function *function)
{
	struct address_spaces *spaces = jit->spaces;
	struct jit_name name;

	jit_name_parse(jit->compiler, function ? function->name : JIT_FILE, &name);
	jit->saw_interpreted_function |= name.is_interpreted;
	header->line = name.line;

	struct late_name *late = late_name_new(header, name.name, name.source);

	if (late &&
	    ARRAY_RESERVE(spaces->late_names, spaces->late_name_capacity, spaces->late_name_count + 1))
		spaces->late_names[spaces->late_name_count++] = late;
	else
		free(late);
}

static bool is_timed(const struct jit_function *function)
{
	return function->made.earliest == function->made.latest;
}

static bool came_meanwhile(const struct jit_function *function, const struct ticket *ticket)
{
	return is_timed(function) && function->made.latest > ticket->first &&
	       function->made.latest <= ticket->last;
}

static void redeem(struct jit *jit, const struct ticket *ticket, const struct jit_history *history)
{
	struct late_name header = { .ticket = ticket->number, .is_only = true };
	uint64_t time = ticket->first;
	bool is_unsure;

	/* Without times, code that ran unnamed is the first that was written for its address. */
	if (history->count && !is_timed(history->items[0]))
		time = MAX(time, history->items[0]->made.earliest);

	const struct jit_function *first = jit_history_at(history, time, &is_unsure);

	for (size_t i = 0; i < history->count; i++)
		header.is_only &= !came_meanwhile(history->items[i], ticket);
	ledger_add(jit->spaces->dso_cache.calls.ledger, LEFT_OUT_JIT_ADDRESSES, is_unsure);
	jit->lacks_names |= !first;
	if (!header.is_only || (first ? first->number : 0) != ticket->function)
		add_name(jit, &header, first);
	for (size_t i = 0; i < history->count; i++) {
		header.from = history->items[i]->made.latest;
		if (came_meanwhile(history->items[i], ticket))
			add_name(jit, &header, history->items[i]);
	}
}

void jit_tickets_redeem(struct jit *jit, bool is_last)
{
	uint64_t needed_from = jit->file.read_at - MIN(jit->file.read_at, LONGEST_DELAY);
	bool is_dump = jit->file.state.kind == JIT_FILE_DUMP;
	struct jit_history history;
	struct ticket *ticket;

	for (size_t cursor = 0; (ticket = map_next(&jit->tickets, &cursor));) {
		/* A dump is in the order of time, so a later function shows that none before it is missing.
		 */
		bool is_due = is_last || !is_dump || jit->code.newest > ticket->last;

		if (is_due)
			jit_code_find(&jit->code, ticket->address, &history);
		if (!is_due || (!is_last && !is_dump && !history.count)) {
			needed_from = MIN(needed_from, is_dump ? ticket->first : UINT64_MAX);
			continue;
		}
		if (!jit->file.is_given_up)
			redeem(jit, ticket, &history);
		map_remove(&jit->tickets, ticket->address);
		free(ticket);
		cursor--; /* The removal has moved another ticket here. */
	}
	jit->code.needed_from = needed_from;
}
