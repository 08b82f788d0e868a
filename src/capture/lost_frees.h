/* Ends the tasks whose free the kernel did not report, which would otherwise stay in the model for good. */
#pragma once

#include "capture/task_records.h"

/* Without `after_loss`, only tasks that were seen to exit are suspected. */
void lost_frees_find(struct task_decoder *decoder, const struct model *model, bool after_loss, uint64_t now);
