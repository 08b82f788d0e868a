/* Where a thread was queued during a wait for a CPU, and when it was throttled. */
#pragma once

#include "profile/scope.h"

enum {
	WAIT_PATH_MOVES = 16
};

/* A path is gathered from events, which come before the wait's span. It keeps the latest moves. */
struct wait_path {
	uint64_t wait_start; /* Identifies the wait that the path belongs to. */
	uint64_t known_from; /* Where the thread was queued before that is unknown. */
	uint64_t throttled_start;
	uint64_t throttled_end;
	uint64_t move_times[WAIT_PATH_MOVES];
	uint16_t moved_from[WAIT_PATH_MOVES];
	uint16_t move_count;
	uint8_t limit; /* The throttle_limit. */
};

struct wait {
	uint64_t start;
	uint64_t end;
	struct wait_path path;
	uint16_t cpu; /* The last that the thread was queued on. */
	bool preempted;
};

static inline bool event_affects_path(const struct event *event, const struct task *task)
{
	return (event->kind == EVENT_MIGRATE || event->kind == EVENT_THROTTLED) &&
	       task->kind == TASK_THREAD &&
	       (task->state == STATE_RUNNABLE || (task->woken_early && task_is_asleep(task)));
}

/* Takes the events for which event_affects_path() holds. */
void wait_path_note_event(struct wait_path *path, const struct scope *scope, const struct event *event,
			  const struct task *task);

/* `last_cpu` is where the thread ran before, for traces that do not record migrations. */
struct wait wait_from_span(const struct scope *scope, const struct state_span *span,
			   const struct wait_path *path, uint16_t last_cpu);
