/* A pool that gives each distinct string a small id. A zeroed struct is an empty pool. */
#pragma once

#include "base/map.h"

struct pooled_string {
	uint32_t id;
	char text[];
};

struct string_pool {
	struct map by_hash;
	struct pooled_string **by_id; /* Id n is at n - 1. */
	size_t count;		      /* The highest id. */
	size_t capacity;
	size_t vacant; /* Ids that have been removed, and can be given again. */
	size_t search_from;
	size_t bytes;	   /* About what the pool takes in all. */
	uint64_t removals; /* Tells whoever remembers ids that they may have changed. */
};

/* Returns the id of the text, which ends at `size` or a NUL. Ids start at 1; 0 means out of memory. */
uint32_t string_pool_intern(struct string_pool *pool, const char *text, size_t size);

/* Returns the text's id without adding it; 0 means that the pool lacks it. */
uint32_t string_pool_find(const struct string_pool *pool, const char *text, size_t size);

/* Does nothing for an id that is not in use. */
void string_pool_remove(struct string_pool *pool, uint32_t id);

/* Returns NULL for id 0 and for a removed one. The text lives until it is removed. */
static inline const char *string_pool_get(const struct string_pool *pool, uint32_t id)
{
	return id && pool->by_id[id - 1] ? pool->by_id[id - 1]->text : NULL;
}

/* Returns the pool's own copy of the text, or NULL when out of memory. */
static inline const char *string_pool_copy(struct string_pool *pool, const char *text, size_t size)
{
	return string_pool_get(pool, string_pool_intern(pool, text, size));
}

void string_pool_release(struct string_pool *pool);
