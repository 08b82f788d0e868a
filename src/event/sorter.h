/*
 * Merges events into time order. They arrive in lanes, each of which is cheapest when already in
 * order. Equal times keep their order within a lane, and the lower lane goes first.
 */
#pragma once

#include <stddef.h>

#include "event/event.h"

struct sorter_lane {
	struct event *events;
	size_t first; /* The events before this index have been released. */
	size_t end;
	size_t capacity;
	uint64_t latest;
	bool unsorted;
};

/* A zeroed struct is an empty sorter. */
struct sorter {
	struct sorter_lane *lanes;
	size_t lane_count;
	uint64_t *tree;
	size_t tree_capacity;
	struct sorter_cursor *cursors;
	size_t cursor_capacity;
	bool out_of_memory; /* Events were dropped. */
};

typedef void sorter_consumer(void *context, const struct event *const *events, size_t count);

/*
 * Returns room for `count` events at the end of a lane, or NULL when out of memory. Building events in
 * place is much faster than copying them there. sorter_commit() takes the position after the last one.
 * Several threads may add to different lanes, once those have been reserved for the first time.
 */
struct event *sorter_reserve(struct sorter *sorter, size_t lane, size_t count);
void sorter_commit(struct sorter *sorter, size_t lane, const struct event *end);

/* Adds a copy of the event, and takes over what it owns. */
void sorter_push(struct sorter *sorter, size_t lane, const struct event *event);

/* Shows the events up to and including `until`, lane by lane, and keeps them. */
void sorter_peek(struct sorter *sorter, uint64_t until,
		 void (*visit)(void *context, const struct event *event), void *context);

/* Hands every event up to and including `until` to the consumer, which takes over what they own. */
void sorter_drain(struct sorter *sorter, uint64_t until, sorter_consumer *consume, void *context);

void sorter_release(struct sorter *sorter);
