/* A pass over the threads that are asleep, since a hang has no wakeup at which to take its facts. */
#pragma once

#include "capture/capture.h"

/*
 * Finds the threads that have been asleep since before `time`, or only `tid` unless that is 0. Their states
 * and their facts go to the sorter, dated at that time, which must not lie before the watermark.
 */
int sleepers_take(struct capture *capture, uint64_t time, int32_t tid, struct schedscope_error *err);

/* Like sleepers_take() at the watermark, and the model is told everything at once. An observer must not call
 * it. */
int sleepers_take_now(struct capture *capture, int32_t tid, struct schedscope_error *err);

/* Likewise, except that the facts stay in the sorter, so that they follow the trace's preamble. */
int sleepers_take_at_start(struct capture *capture, struct schedscope_error *err);
