/* What the formats that list spans share. */
#pragma once

#include "profile/format.h"

/* Sets *start to the span's start within the window. Returns its state's name, or NULL to leave it out. */
const char *export_clip_span(const struct export_job *job, const struct state_span *span, uint64_t *start);

/* Returns whether the job's filters let an event through. */
bool export_includes_event(const struct export_job *job, const struct event *event, const struct task *task);
