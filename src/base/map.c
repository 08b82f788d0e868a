#include "base/map.h"

#include <stdlib.h>

static bool grow(struct map *map)
{
	struct map grown = { .capacity = map->capacity ? 2 * map->capacity : 8, .count = map->count };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*map_probe(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
	if (2 * (map->count + 1) > map->capacity && !grow(map))
		return false;

	struct map_slot *slot = map_probe(map, key);

	map->count += !slot->value;
	*slot = (struct map_slot){ key, value };
	return true;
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

	/* Later entries of the same run move back, so that no probe stops short at the hole. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
}

void *map_next(const struct map *map, size_t *cursor)
{
	while (*cursor < map->capacity) {
		void *value = map->slots[(*cursor)++].value;

		if (value)
			return value;
	}
	return NULL;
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
