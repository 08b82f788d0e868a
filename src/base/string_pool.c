#include "base/string_pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "base/siphash.h"

enum {
	BYTES_PER_STRING =
		96 /* About what a string takes in the two tables and in malloc, beside its text. */
};

/* The key need not be secret: all 64 bits cannot be made to collide often, and the map copes with fewer. */
static uint64_t hash_of(const char *text, size_t size)
{
	return siphash((const uint64_t[2]){ 0 }, text, size);
}

/* Strings with one hash take consecutive keys. Sets *key to the text's, or to the first that is free. */
static uint32_t find(const struct string_pool *pool, const char *text, size_t size, uint64_t *key)
{
	const struct pooled_string *string;

	for (*key = hash_of(text, size); (string = map_get(&pool->by_hash, *key)); ++*key)
		if (strncmp(string->text, text, size) == 0 && !string->text[size])
			return string->id;
	return 0;
}

uint32_t string_pool_find(const struct string_pool *pool, const char *text, size_t size)
{
	uint64_t key;

	return find(pool, size ? text : "", size ? strnlen(text, size) : 0, &key);
}

static uint32_t take_id(struct string_pool *pool)
{
	if (!pool->vacant)
		return (uint32_t)++pool->count;
	pool->vacant--;
	while (pool->by_id[pool->search_from])
		pool->search_from++;
	return (uint32_t)pool->search_from + 1;
}

uint32_t string_pool_intern(struct string_pool *pool, const char *text, size_t size)
{
	uint64_t key;

	if (!size)
		text = "";
	size = strnlen(text, size);

	uint32_t id = find(pool, text, size, &key);

	if (id)
		return id;

	struct pooled_string *string = calloc(1, sizeof(*string) + size + 1);

	if (!string || !ARRAY_RESERVE(pool->by_id, pool->capacity, pool->count + 1) ||
	    !map_put(&pool->by_hash, key, string)) {
		free(string);
		return 0;
	}
	memcpy(string->text, text, size);
	pool->bytes += size + BYTES_PER_STRING;
	string->id = take_id(pool);
	pool->by_id[string->id - 1] = string;
	return string->id;
}

void string_pool_remove(struct string_pool *pool, uint32_t id)
{
	const char *text = string_pool_get(pool, id);
	uint64_t key;

	/* A string has to stay while a later one with the same hash is found through it. */
	if (!text || find(pool, text, strlen(text), &key) != id || map_get(&pool->by_hash, key + 1))
		return;
	map_remove(&pool->by_hash, key);
	pool->bytes -= strlen(text) + BYTES_PER_STRING;
	free(pool->by_id[id - 1]);
	pool->by_id[id - 1] = NULL;
	pool->search_from = MIN(pool->search_from, id - 1U);
	pool->vacant++;
	pool->removals++;
}

void string_pool_release(struct string_pool *pool)
{
	map_release(&pool->by_hash, free);
	free(pool->by_id);
	*pool = (struct string_pool){ 0 };
}
