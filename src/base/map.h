/*
 * A hash table from 64-bit keys to non-NULL pointers. A zeroed struct is an empty map.
 * Anyone may choose the keys: a map whose keys pile up changes to a hash that they cannot predict.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t capacity; /* Zero or a power of two. */
	size_t count;
	uint64_t seed; /* Zero until keys have piled up. */
};

enum {
	MAP_LONGEST_RUN = 32 /* A longer run of filled slots makes the map take a seed. */
};

/* SplitMix64's finalizer: each bit of the word changes every bit of the result. */
static inline uint64_t map_mix(uint64_t word)
{
	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
	word = (word ^ word >> 27) * 0x94d049bb133111eb;
	return word ^ word >> 31;
}

/* Mixes a text, which can be NULL, into a key. */
static inline uint64_t map_mix_text(uint64_t key, const char *text)
{
	while (text && *text)
		key = map_mix(key + (unsigned char)*text++);
	return map_mix(key + 1);
}

/*
 * Without a seed, consecutive keys such as thread ids differ in their low bits, and so do not collide at all.
 */
static inline size_t map_home(const struct map *map, uint64_t key)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	int bits = __builtin_ctzll(map->capacity);

	if (__builtin_expect(map->seed != 0, 0))
		return (size_t)map_mix(key ^ map->seed) & (map->capacity - 1);
	return (size_t)(key * (golden >> (64 - bits) | 1) + ((key >> bits) * golden >> (64 - bits))) &
	       (map->capacity - 1);
}

/* Returns the slot that holds key, or the empty one where it belongs. The map must have slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->capacity ? map_probe(map, key)->value : NULL;
}

/* Adds or replaces a value. False when out of memory. */
bool map_put(struct map *map, uint64_t key, void *value);

/* Returns key's value, first adding `size` zeroed bytes from the heap if it has none. NULL: no memory. */
void *map_get_or_add(struct map *map, uint64_t key, size_t size);

void map_remove(struct map *map, uint64_t key);

/* Empties the map, passing each value to release unless that is NULL. */
void map_release(struct map *map, void (*release)(void *value));

/*
 * Returns the next value from *cursor on, or NULL after the last. Values come in the order of their addition,
 * whatever the hash, except that a removal moves the last one into the place of the one removed.
 */
void *map_next(const struct map *map, size_t *cursor);

/* Like map_next(), but it gives the key too. */
const struct map_slot *map_next_slot(const struct map *map, size_t *cursor);

/* Visits the values in that order. The body must not add or remove any. */
#define MAP_FOR_EACH(map, value) for (size_t cursor_ = 0; ((value) = map_next(map, &cursor_));)
