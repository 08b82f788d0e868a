/* How the parts of the model tell its observers and its ledger. */
#pragma once

#include "base/macros.h"
#include "model/model.h"

static inline void model_leave_out(struct model *model, enum left_out row, uint64_t count)
{
	if (model->now > model->ledger_from && (!model->ledger_until || model->now <= model->ledger_until))
		ledger_add(&model->ledger, row, count);
}

/* For all events but switches and wakeups. */
static inline void model_notify(struct model *model, const struct event *event, struct task *task)
{
	observers_tell(&model->observers.on_event, event, task);
}
