#include "base/map.h"

#include <stdlib.h>

#include "base/random.h"

/* Two arrays follow the slots, out of the way of lookups. This one has each slot's rank in the order of
 * addition. */
static uint32_t *ranks_of(const struct map *map)
{
	return (uint32_t *)(map->slots + map->capacity);
}

/* The inverse of the ranks: which slot holds the first value, the second, and so on. */
static uint32_t *order_of(const struct map *map)
{
	return ranks_of(map) + map->capacity;
}

static void set_rank(struct map *map, size_t index, size_t rank)
{
	ranks_of(map)[index] = (uint32_t)rank;
	order_of(map)[rank] = (uint32_t)index;
}

/* A miss and a removal walk a whole run of filled slots, so runs are what has to stay short. */
static bool would_pile_up(const struct map *map, size_t index)
{
	size_t mask = map->capacity - 1, length = 1;

	if (map->seed)
		return false;
	for (size_t i = (index + 1) & mask; map->slots[i].value; i = (i + 1) & mask)
		length++;
	for (size_t i = (index - 1) & mask; map->slots[i].value; i = (i - 1) & mask)
		length++;
	return length > MAP_LONGEST_RUN;
}

/* Takes a key that the map lacks, and has room for. False if it would pile up. */
static bool insert(struct map *map, struct map_slot entry)
{
	size_t index = (size_t)(map_probe(map, entry.key) - map->slots);

	if (would_pile_up(map, index))
		return false;
	map->slots[index] = entry;
	set_rank(map, index, map->count++);
	return true;
}

static uint64_t new_seed(void)
{
	return random_word() | 1;
}

static bool rebuild(struct map *map, size_t capacity, uint64_t seed)
{
	for (;; seed = new_seed()) {
		struct map fresh = { .capacity = capacity, .seed = seed };

		if (capacity <= UINT32_MAX)
			fresh.slots = calloc(capacity, sizeof(*fresh.slots) + sizeof(uint32_t) * 3 / 2);
		if (!fresh.slots)
			return false;
		while (fresh.count < map->count && insert(&fresh, map->slots[order_of(map)[fresh.count]]))
			continue;
		if (fresh.count == map->count) {
			free(map->slots);
			*map = fresh;
			return true;
		}
		free(fresh.slots);
	}
}

bool map_put(struct map *map, uint64_t key, void *value)
{
	struct map_slot entry = { key, value };

	if (map_get(map, key)) {
		*map_probe(map, key) = entry;
		return true;
	}
	if (2 * (map->count + 1) > map->capacity &&
	    !rebuild(map, map->capacity ? 2 * map->capacity : 8, map->seed))
		return false;
	return insert(map, entry) || (rebuild(map, map->capacity, new_seed()) && insert(map, entry));
}

void *map_get_or_add(struct map *map, uint64_t key, size_t size)
{
	void *value = map_get(map, key);

	if (value)
		return value;
	value = calloc(1, size);
	if (value && map_put(map, key, value))
		return value;
	free(value);
	return NULL;
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(map_probe(map, key) - map->slots);

	set_rank(map, order_of(map)[--map->count], ranks_of(map)[hole]);
	/* Later entries of the same run move back, so that no probe stops short at the hole. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			set_rank(map, hole, ranks_of(map)[i]);
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
}

void *map_next(const struct map *map, size_t *cursor)
{
	return *cursor < map->count ? map->slots[order_of(map)[(*cursor)++]].value : NULL;
}

const struct map_slot *map_next_slot(const struct map *map, size_t *cursor)
{
	return *cursor < map->count ? &map->slots[order_of(map)[(*cursor)++]] : NULL;
}

void map_release(struct map *map, void (*release)(void *value))
{
	void *value;

	if (release)
		MAP_FOR_EACH(map, value)
			release(value);
	free(map->slots);
	*map = (struct map){ 0 };
}
