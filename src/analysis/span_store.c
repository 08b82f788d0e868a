#include "analysis/span_store.h"

#include "base/macros.h"

/* Blocks hold 16 spans, and four times as many at each further level. */
enum {
	SMALLEST_BLOCK_BITS = 4,
	BITS_PER_LEVEL = 2
};

static uint32_t distance_to(uint64_t number, uint64_t earlier)
{
	return earlier ? (uint32_t)MIN(number - earlier, UINT32_MAX) : 0;
}

void span_store_add(span_store *store, struct span_history *history, const struct kept_span *span)
{
	struct kept_span *kept = RING_PUSH(store);
	int bits = __builtin_ctzll(++history->count);

	*kept = *span;
	kept->previous = distance_to(store->count, history->last);
	history->last = store->count;
	for (int level = 0; level < SKIP_LEVELS && SMALLEST_BLOCK_BITS + level * BITS_PER_LEVEL <= bits;
	     level++) {
		if (history->block_ends[level])
			kept->skip = distance_to(store->count, history->block_ends[level]);
		history->block_ends[level] = store->count;
	}
}
