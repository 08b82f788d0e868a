#include "event/sorter.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"

/* A key orders events by time, from some base, and then by lane. */
enum {
	LANE_BITS = 16,
	BATCH_SIZE = 128
};
#define LONGEST_WINDOW ((UINT64_MAX >> LANE_BITS) - 1)
#define LANE_MASK ((1U << LANE_BITS) - 1)
#define EXHAUSTED UINT64_MAX

/* The events of one lane that a merge takes. */
struct sorter_cursor {
	const struct event *next;
	const struct event *end;
	uint64_t following_key; /* The key of the event after `next`, read early to hide a cache miss. */
};

/* A long lane can be drained in many small steps, so it is not moved after each. */
static void compact(struct sorter_lane *lane)
{
	if (lane->first <= lane->end / 8)
		return;
	lane->end -= lane->first;
	memmove(lane->events, lane->events + lane->first, lane->end * sizeof(*lane->events));
	lane->first = 0;
}

struct event *sorter_reserve(struct sorter *sorter, size_t index, size_t count)
{
	if (ARRAY_RESERVE(sorter->lanes, sorter->lane_count, index + 1)) {
		struct sorter_lane *lane = &sorter->lanes[index];

		if (ARRAY_RESERVE(lane->events, lane->capacity, lane->end + count + 1))
			return lane->events + lane->end;
	}
	sorter->out_of_memory = true;
	return NULL;
}

void sorter_commit(struct sorter *sorter, size_t index, const struct event *end)
{
	struct sorter_lane *lane = &sorter->lanes[index];
	uint64_t latest = lane->latest;

	for (const struct event *event = lane->events + lane->end; event < end; event++) {
		if (UNLIKELY(event->time < latest))
			lane->unsorted = true;
		else
			latest = event->time;
	}
	lane->latest = latest;
	lane->end = (size_t)(end - lane->events);
}

void sorter_push(struct sorter *sorter, size_t index, const struct event *event)
{
	struct event *copy = sorter_reserve(sorter, index, 1);

	if (!copy) {
		event_release(event);
		return;
	}
	*copy = *event;
	sorter_commit(sorter, index, copy + 1);
}

/* This is a merge sort, since qsort() need not be stable. A run that is in order costs one comparison. */
static void sort_events(struct event *events, size_t count, struct event *scratch)
{
	for (size_t width = 1; width < count; width *= 2) {
		for (size_t middle = width; middle < count; middle += 2 * width) {
			size_t end = MIN(middle + width, count), out = middle - width, right = middle;

			if (events[middle - 1].time <= events[middle].time)
				continue;
			memcpy(scratch, events + out, width * sizeof(*events));
			for (size_t left = 0; left < width;) {
				bool take_right = right < end && events[right].time < scratch[left].time;

				events[out++] = take_right ? events[right++] : scratch[left++];
			}
		}
	}
}

static void sort_lane(struct sorter *sorter, struct sorter_lane *lane)
{
	size_t count = lane->end - lane->first;
	SCOPED(free) struct event *scratch = malloc(count * sizeof(*scratch));

	if (scratch)
		sort_events(lane->events + lane->first, count, scratch);
	else
		sorter->out_of_memory = true;
	lane->unsorted = false;
}

/* Sorts the lanes, and returns whether they hold any event. */
static bool find_earliest(struct sorter *sorter, uint64_t *earliest)
{
	bool found = false;

	for (struct sorter_lane *lane = sorter->lanes; lane < sorter->lanes + sorter->lane_count; lane++) {
		if (lane->first == lane->end)
			continue;
		if (lane->unsorted)
			sort_lane(sorter, lane);
		if (!found || lane->events[lane->first].time < *earliest)
			*earliest = lane->events[lane->first].time;
		found = true;
	}
	return found;
}

void sorter_peek(struct sorter *sorter, uint64_t until,
		 void (*visit)(void *context, const struct event *event), void *context)
{
	for (size_t index = 0; index < sorter->lane_count; index++) {
		struct sorter_lane *lane = &sorter->lanes[index];

		if (lane->unsorted && lane->first < lane->end)
			sort_lane(sorter, lane);
		for (size_t i = lane->first; i < lane->end && lane->events[i].time <= until; i++)
			visit(context, &lane->events[i]);
	}
}

/* Moves the events up to `until` from the lanes to cursors, and returns the number of cursors. */
static size_t take_cursors(struct sorter *sorter, uint64_t until)
{
	size_t count = 0;

	for (struct sorter_lane *lane = sorter->lanes; lane < sorter->lanes + sorter->lane_count; lane++) {
		size_t end = lane->first + PARTITION_POINT(i, lane->end - lane->first,
							   lane->events[lane->first + i].time <= until);

		if (end > lane->first)
			sorter->cursors[count++] =
				(struct sorter_cursor){ lane->events + lane->first, lane->events + end, 0 };
		lane->first = end;
	}
	return count;
}

static inline uint64_t key_at(const struct event *event, const struct event *end, uint64_t base, size_t index)
{
	return event < end ? (event->time - base) << LANE_BITS | index : EXHAUSTED;
}

/* Fills a batch at once if the winning lane would still be the winner after it. Returns its size, or 0. */
static size_t take_run(struct sorter *sorter, size_t count, uint64_t base, size_t index,
		       const struct event **batch)
{
	struct sorter_cursor *cursor = &sorter->cursors[index];

	if (cursor->end - cursor->next <= BATCH_SIZE)
		return 0;

	uint64_t key = key_at(cursor->next + BATCH_SIZE, cursor->end, base, index);

	for (size_t node = count + index; node > 1; node /= 2)
		if (sorter->tree[node ^ 1] < key)
			return 0;
	for (size_t i = 0; i < BATCH_SIZE; i++)
		batch[i] = cursor->next + i;
	cursor->next += BATCH_SIZE;
	cursor->following_key = key_at(cursor->next + 1, cursor->end, base, index);
	return BATCH_SIZE;
}

/* A tournament: node i holds the smaller key of nodes 2i and 2i + 1. Updating it takes no branch. */
static void merge(struct sorter *sorter, size_t count, uint64_t base, sorter_consumer *consume, void *context)
{
	struct sorter_cursor *cursors = sorter->cursors;
	const struct event *batch[BATCH_SIZE];
	uint64_t *tree = sorter->tree;

	for (size_t i = 0; i < count; i++) {
		tree[count + i] = key_at(cursors[i].next, cursors[i].end, base, i);
		cursors[i].following_key = key_at(cursors[i].next + 1, cursors[i].end, base, i);
	}
	for (size_t i = count - 1; i; i--)
		tree[i] = MIN(tree[2 * i], tree[2 * i + 1]);

	for (uint64_t key = tree[1]; key != EXHAUSTED;) {
		size_t size = take_run(sorter, count, base, key & LANE_MASK, batch);

		while (size < BATCH_SIZE && key != EXHAUSTED) {
			size_t index = key & LANE_MASK;
			const struct event *next = cursors[index].next;

			batch[size++] = next++;
			cursors[index].next = next;
			key = cursors[index].following_key;
			cursors[index].following_key = key_at(next + 1, cursors[index].end, base, index);
			for (size_t node = count + index; node > 1; node /= 2) {
				tree[node] = key;
				key = MIN(key, tree[node ^ 1]);
			}
		}
		consume(context, batch, size);
	}
}

void sorter_drain(struct sorter *sorter, uint64_t until, sorter_consumer *consume, void *context)
{
	if (!sorter->lanes)
		return;
	if (!ARRAY_RESERVE(sorter->tree, sorter->tree_capacity, 2 * sorter->lane_count) ||
	    !ARRAY_RESERVE(sorter->cursors, sorter->cursor_capacity, sorter->lane_count))
		sorter->out_of_memory = true;
	for (uint64_t base = 0; find_earliest(sorter, &base) && base <= until && !sorter->out_of_memory;)
		merge(sorter, take_cursors(sorter, base + MIN(until - base, LONGEST_WINDOW)), base, consume,
		      context);
	for (size_t i = 0; i < sorter->lane_count; i++)
		compact(&sorter->lanes[i]);
}

void sorter_release(struct sorter *sorter)
{
	for (size_t i = 0; i < sorter->lane_count; i++) {
		struct sorter_lane *lane = &sorter->lanes[i];

		for (size_t j = lane->first; j < lane->end; j++)
			event_release(&lane->events[j]);
		free(lane->events);
	}
	free(sorter->lanes);
	free(sorter->tree);
	free(sorter->cursors);
	*sorter = (struct sorter){ 0 };
}
