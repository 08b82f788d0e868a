/* An explanation in the making: a list of accounts and their time. Sums that are often needed are cached. */
#pragma once

#include "analysis/accounts.h"
#include "base/array.h"

struct share {
	uint32_t account;
	uint64_t ns;
};

/* Start with only accounts set. A caller notes the count, adds shares, reads them, and puts the count back.
 */
struct shares {
	struct accounts *accounts;
	struct share *items;
	size_t count;
	size_t capacity;

	struct map cached; /* From a key to a run of `cache`. */
	struct share *cache;
	size_t cache_count;
	size_t cache_capacity;
};

static inline void shares_add(struct shares *shares, uint32_t account, uint64_t ns)
{
	if (!ns)
		return;
	if (ARRAY_RESERVE(shares->items, shares->capacity, shares->count + 1))
		shares->items[shares->count++] = (struct share){ account, ns };
	else
		shares->accounts->model->out_of_memory = true;
}

/* Adds up the shares from `first` on, so that each account has one. */
void shares_compact(struct shares *shares, size_t first);

/* Keeps a compacted copy of the shares from `first` on. The cache is emptied whenever it is full. */
void shares_cache(struct shares *shares, size_t first, uint64_t key);

/* Adds the shares that were cached under that key. False if there are none. */
bool shares_add_cached(struct shares *shares, uint64_t key);

void shares_release(struct shares *shares);
