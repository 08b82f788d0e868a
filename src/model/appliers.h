/* The parts of the model that each apply one family of events. */
#pragma once

#include "model/model.h"

/* Applies an event that owns a task_info. */
void lifecycle_apply(struct model *model, const struct event *event);

/* Turns a clock reading into an EVENT_THROTTLED, if the task's wait was throttled. */
void throttle_apply_clock(struct model *model, const struct event *event, struct task *task);
void throttle_release(struct model *model);

void sections_apply(struct model *model, const struct event *claimed);

/* Ends the task's open sections, as partial ones. */
void sections_end_all(struct model *model, struct task *task);

void offcpu_apply_stack(struct model *model, const struct event *event);
