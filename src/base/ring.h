/* The latest items of an endless series. Each item keeps its index in the series until it is overwritten. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/* A zeroed ring is empty and has no room. free() releases its items. */
#define RING(type)                                                                                           \
	struct {                                                                                             \
		type *items;                                                                                 \
		uint64_t mask;                                                                               \
		uint64_t count; /* How many items were ever pushed. */                                       \
	}

/* Gives a ring its room, unless it has some. The capacity is a power of two. False when out of memory. */
#define RING_RESERVE(ring, capacity)                                                                         \
	((ring)->items || ((ring)->mask = (capacity)-1U,                                                     \
			   ((ring)->items = calloc(capacity, sizeof(__typeof__(*(ring)->items)))) != NULL))

/* Takes an index from RING_FIRST() up to the count. */
#define RING_AT(ring, index) (&(ring)->items[(index) & (ring)->mask])

/* Returns the next item's place, which still holds the item that gives way, or zeros. */
#define RING_PUSH(ring) RING_AT(ring, (ring)->count++)

#define RING_LAST(ring) RING_AT(ring, (ring)->count - 1)

/* The index of the oldest item that is still held. */
#define RING_FIRST(ring) ((ring)->count > (ring)->mask ? (ring)->count - (ring)->mask - 1 : 0)
