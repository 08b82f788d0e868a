/* The part of a sleep that came after its timer should have fired. */
#pragma once

#include "analysis/engine.h"

/* Moves that part from the sleep's length to its `late_ns`. */
void late_timers_split(const struct waits *waits, struct sleep *sleep);

/* Bills the `late_ns` of a sleep that has ended, with the interrupts and the steal time in it as culprits. */
void late_timers_bill(struct waits *waits, struct wait_thread *thread, const struct sleep *sleep);
