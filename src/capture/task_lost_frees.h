/* Ends the tasks whose free the kernel did not report, which would otherwise stay in the model for good. */
#pragma once

#include "capture/task_decoder.h"

struct lost_frees {
	const struct model *model;
	TASK_SLOT(uint64_t) gone_at; /* When the task was found not to exist any more; 0 until then. */
};

void lost_frees_init(struct lost_frees *lost, struct model *model);

/* Without `after_loss`, only tasks that were seen to exit are suspected. */
void lost_frees_find(const struct lost_frees *lost, struct task_decoder *decoder, bool after_loss,
		     uint64_t now);
