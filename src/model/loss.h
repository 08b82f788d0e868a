/*
 * What stays known when a CPU drops events. Any thread may have run there unseen, so its state is in doubt
 * until an event vouches for it. Only the model's other parts call these.
 */
#pragma once

#include "base/macros.h"
#include "model/model.h"

/* Whether any CPU has dropped events in the task's present state. This is all that an ordinary event asks. */
static inline bool loss_overlaps(const struct model *model, const struct task *task)
{
	return model->dropping_cpus || model->last_drop_end > task->since;
}

/* Whether a loss may hide a change of the task's state. */
bool loss_may_hide(const struct model *model, const struct task *task);

/* An event has found the waiting or sleeping task on that CPU. Returns whether that vouches for its state. */
bool loss_find_on_cpu(struct model *model, struct task *task, uint16_t cpu);

/* The task is about to move from that CPU to another. */
void loss_note_migration(struct model *model, struct task *task, uint16_t from);
