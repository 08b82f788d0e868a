#include "analysis/stalls.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"

static void stall_release(struct stall *stall)
{
	free(stall->chain);
	free(stall->occupants);
}

/* Returns the place where an item of that weight belongs, once the lightest has been removed. */
static size_t sink_hole(struct stalls *stalls, uint64_t weight)
{
	struct stall *items = stalls->items;
	size_t hole = 0;

	for (size_t child; (child = 2 * hole + 1) < stalls->count; hole = child) {
		child += child + 1 < stalls->count &&
			 stall_weight(&items[child + 1]) < stall_weight(&items[child]);
		if (stall_weight(&items[child]) >= weight)
			break;
		items[hole] = items[child];
	}
	return hole;
}

/* Returns the place where an item of that weight belongs, in a heap that grows by one. */
static size_t raise_hole(struct stalls *stalls, uint64_t weight)
{
	size_t hole = stalls->count++;

	for (; hole && stall_weight(&stalls->items[(hole - 1) / 2]) > weight; hole = (hole - 1) / 2)
		stalls->items[hole] = stalls->items[(hole - 1) / 2];
	return hole;
}

void stall_note_section(struct stall *stall, const char *name)
{
	if (name)
		snprintf(stall->section, sizeof(stall->section), "%s", name);
}

bool stalls_offer(struct stalls *stalls, struct stall *stall)
{
	uint64_t weight = stall_weight(stall);
	bool full = stalls->count == stalls->limit, is_wanted = stalls_want(stalls, weight);

	if (!is_wanted || !ARRAY_RESERVE(stalls->items, stalls->capacity, stalls->count + !full)) {
		stall_release(stall);
		return !is_wanted;
	}
	if (full)
		stall_release(&stalls->items[0]);
	stalls->items[full ? sink_hole(stalls, weight) : raise_hole(stalls, weight)] = *stall;
	return true;
}

void stalls_count_left_out(const struct stalls *stalls, struct ledger *ledger)
{
	for (size_t i = 0; i < stalls->count; i++) {
		const struct chain *chain = stalls->items[i].chain;

		ledger_add(ledger, LEFT_OUT_LONG_CHAINS, chain && chain->is_cut);
		ledger_add(ledger, LEFT_OUT_OLD_STACKS, stalls->items[i].lacks_stacks);
	}
}

static int compare(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	return a->duration != b->duration ? COMPARE(b->duration, a->duration) : COMPARE(a->start, b->start);
}

void stalls_sort(struct stalls *stalls)
{
	if (stalls->count)
		qsort(stalls->items, stalls->count, sizeof(*stalls->items), compare);
	for (size_t i = 0; i < stalls->count; i++)
		activity_sums_sort(&stalls->items[i].activities);
}

void stalls_release(struct stalls *stalls)
{
	for (size_t i = 0; i < stalls->count; i++)
		stall_release(&stalls->items[i]);
	free(stalls->items);
}
