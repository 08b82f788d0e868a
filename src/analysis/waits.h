/*
 * The analysis of waits, behind `report why`, the end of a recording, and triggers. It gives every nanosecond
 * of a thread one cause, and follows each wait to where its time finally went.
 */
#pragma once

#include "analysis/engine.h"

/* Makes a zeroed struct an observer of the scope's model. It must not move afterwards. */
void waits_begin(struct waits *waits, struct scope *scope, struct waits_options options);

/* Takes a span as if the model had told it. */
void waits_take_span(struct waits *waits, const struct state_span *span);

/* Explains the wait that a thread is in at `now`. False if it runs, or if its state is unknown. */
bool waits_explain_open(struct waits *waits, struct task *task, uint64_t now, struct explanation *out);

/* With on_wait, call this now and then. It drops all accounts once there are many, which ends their ids. */
void waits_collect_garbage(struct waits *waits);

/* Completes the sums and sorts the stalls, once the model has finished or the capture has stopped. */
void waits_finish(struct waits *waits);

/* Accepts a zeroed struct. */
void waits_release(struct waits *waits);
