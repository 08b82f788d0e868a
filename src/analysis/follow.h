/* Follows a sleep: splits its time among all that its waker did meanwhile, and follows that one's sleeps on.
 */
#pragma once

#include "analysis/engine.h"

/* Adds shares for [from, to), which ends no later than the wakeup. */
void follow_waker(struct waits *waits, struct waker waker, uint64_t from, uint64_t to);
