/* A map whose values are sums in place of pointers. */
#pragma once

#include "base/map.h"

/* The amount must not be zero, since a map holds no NULL. Returns false when out of memory. */
static inline bool map_add_to_sum(struct map *sums, uint64_t key, uint64_t amount)
{
	return map_put(sums, key, (void *)((uintptr_t)map_get(sums, key) + amount));
}
