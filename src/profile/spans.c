#include "profile/spans.h"

const char *export_clip_span(const struct export_job *job, const struct state_span *span, uint64_t *start)
{
	static const char *const names[STATE_COUNT] = {
		[STATE_UNKNOWN] = "unknown",   [STATE_RUNNING] = "running", [STATE_RUNNABLE] = "runnable",
		[STATE_SLEEPING] = "sleeping", [STATE_BLOCKED] = "blocked",
	};

	*start = MAX(span->start, job->window.from);
	if (span->end <= *start || !scope_includes_task(&job->scope, span->task))
		return NULL;
	if (span->task->kind == TASK_THREAD)
		return names[span->state];
	return span->task->kind == TASK_IDLE ? "idle" : span->task->kind == TASK_LOST ? "lost" : "filtered";
}

/* A program's loss that has no thread can be that of a chosen one. A free only gives names. */
bool export_includes_event(const struct export_job *job, const struct event *event, const struct task *task)
{
	return event->kind == EVENT_FREE || (event->kind == EVENT_APP && !task) ||
	       scope_includes_task(&job->scope, task);
}
