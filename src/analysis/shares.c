#include "analysis/shares.h"

enum {
	CACHED_SUMS = 1 << 14,
	CACHED_SHARES = 1 << 19
};

void shares_compact(struct shares *shares, size_t first)
{
	size_t kept = first;

	/* An account's index can be left from any earlier list, so it counts only if it leads back. */
	for (size_t i = first; i < shares->count; i++) {
		struct share share = shares->items[i];
		size_t *index = &account_at(shares->accounts, share.account)->share_index;

		if (*index >= first && *index < kept && shares->items[*index].account == share.account)
			shares->items[*index].ns += share.ns;
		else
			shares->items[ *index = kept++] = share;
	}
	shares->count = kept;
}

void shares_cache(struct shares *shares, size_t first, uint64_t key)
{
	shares_compact(shares, first);

	size_t count = shares->count - first;

	if (shares->cached.count >= CACHED_SUMS || shares->cache_count + count > CACHED_SHARES) {
		map_release(&shares->cached, NULL);
		shares->cache_count = 0;
	}
	/* A failure only means that the sum is worked out again. */
	if (!count || !ARRAY_RESERVE(shares->cache, shares->cache_capacity, shares->cache_count + count) ||
	    !map_put(&shares->cached, key, (void *)(uintptr_t)((uint64_t)count << 32 | shares->cache_count)))
		return;
	memcpy(shares->cache + shares->cache_count, shares->items + first, count * sizeof(struct share));
	shares->cache_count += count;
}

bool shares_add_cached(struct shares *shares, uint64_t key)
{
	uint64_t run = (uintptr_t)map_get(&shares->cached, key);

	for (size_t i = (uint32_t)run, end = i + (run >> 32); i < end; i++)
		shares_add(shares, shares->cache[i].account, shares->cache[i].ns);
	return run;
}

void shares_release(struct shares *shares)
{
	map_release(&shares->cached, NULL);
	free(shares->cache);
	free(shares->items);
	*shares = (struct shares){ .accounts = shares->accounts };
}
