#include "profile/spans.h"

const char *export_clip_span(const struct export_job *job, const struct state_span *span, uint64_t *start)
{
	static const char *const names[STATE_COUNT] = {
		[STATE_UNKNOWN] = "unknown",   [STATE_RUNNING] = "running", [STATE_RUNNABLE] = "runnable",
		[STATE_SLEEPING] = "sleeping", [STATE_BLOCKED] = "blocked",
	};

	*start = MAX(span->start, job->window.from);
	if (span->end <= *start)
		return NULL;
	if (span->task->kind == TASK_THREAD)
		return names[span->state];
	return span->task->kind == TASK_IDLE ? "idle" : span->task->kind == TASK_LOST ? "lost" : "filtered";
}
