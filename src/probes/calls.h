/*
 * Pairs the hits of probes into calls, and tells them as sections, which nest on a thread. A call that is no
 * longer on its thread's stack is parked: its section ends as partial, and goes on if the call comes back.
 */
#pragma once

#include "base/ledger.h"
#include "base/map.h"
#include "event/sorter.h"
#include "probes/probe.h"

/* Set the first three, and zero the rest. */
struct calls {
	struct sorter *sorter;
	size_t lane;
	struct ledger *ledger;
	struct app_arena arena;
	struct map threads;
	struct map parked;
	struct map hosts; /* From a goroutine to the thread on which it was last seen. */
};

/* Takes each thread's hits in their order. `point` is NULL for a probe_note. */
void calls_take(struct calls *calls, const struct probe_hit *hit, const struct probe_point *point);

/* Ends the open calls of a probe that will have no more hits. */
void calls_give_up(struct calls *calls, const struct probe *probe, uint64_t time);

void calls_release(struct calls *calls);
