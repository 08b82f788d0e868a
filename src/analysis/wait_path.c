#include "analysis/wait_path.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

/* A wakeup picks its CPU just after it is traced. That move is not a wait on the old CPU. */
#define PLACEMENT_TIME (50 * NS_PER_US)

void wait_path_note_event(struct wait_path *path, const struct scope *scope, const struct event *event,
			  const struct task *task)
{
	uint64_t now = scope->model->now;

	if (path->wait_start != task->since)
		*path = (struct wait_path){ .wait_start = task->since };
	if (event->kind == EVENT_THROTTLED) {
		path->limit = event->flags;
		path->throttled_end = now - MIN(event->throttled.ended_ago, now);
		path->throttled_start = path->throttled_end - MIN(event->throttled.ns, path->throttled_end);
	} else if (task->preempted || now - task->since > PLACEMENT_TIME) {
		if (path->move_count == WAIT_PATH_MOVES) {
			path->known_from = path->move_times[0];
			path->move_count--;
			memmove(path->move_times, path->move_times + 1,
				path->move_count * sizeof(*path->move_times));
			memmove(path->moved_from, path->moved_from + 1,
				path->move_count * sizeof(*path->moved_from));
		}
		path->move_times[path->move_count] = now;
		path->moved_from[path->move_count++] = event->migrate.from;
	}
}

struct wait wait_from_span(const struct scope *scope, const struct state_span *span,
			   const struct wait_path *path, uint16_t last_cpu)
{
	const struct task *task = span->task;
	struct wait wait = {
		.start = span->start, .end = span->end, .cpu = task->cpu, .preempted = task->preempted
	};

	if (path->wait_start == task->since)
		wait.path = *path;
	/* If the thread may have moved unrecorded, where it was queued is unknown. */
	if (!scope_has(scope, FEATURE_MIGRATIONS) &&
	    (task->preempted ? last_cpu != task->cpu : span->unfinished))
		wait.path.known_from = span->end;
	return wait;
}
