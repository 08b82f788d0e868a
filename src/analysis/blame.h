/* Explains a wait for a CPU: splits it into causes, and finds who held the CPU meanwhile. */
#pragma once

#include "analysis/activities.h"

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_CONTENTION,
	CAUSE_REALTIME,
	CAUSE_THROTTLED,
	CAUSE_IRQ,
	CAUSE_WAKE_FROM_IDLE,
	/* Of a sleep. */
	CAUSE_LOCK,
	CAUSE_IO,
	CAUSE_TIMER,
	CAUSE_THREAD,
	CAUSE_INTERRUPT,
	CAUSE_COUNT,
};

const char *cause_name(enum cause cause);
enum cause cause_largest(const uint64_t breakdown[CAUSE_COUNT]);

enum {
	WAIT_PATH_MOVES = 3
};

/* What happened to a thread during one wait. It is gathered from events, before the wait's span. */
struct wait_path {
	uint64_t wait_start; /* Which wait it is about. */
	uint64_t known_from; /* Where the thread was queued before that is unknown. */
	uint64_t throttled_start;
	uint64_t throttled_end;
	uint64_t move_times[WAIT_PATH_MOVES];
	uint16_t moved_from[WAIT_PATH_MOVES];
	uint16_t move_count;
};

struct wait {
	uint64_t start;
	uint64_t end;
	struct wait_path path;
	uint16_t cpu; /* The last one that it was queued on. */
	bool preempted;
};

static inline bool event_affects_path(const struct event *event, const struct task *task)
{
	return (event->kind == EVENT_MIGRATE || event->kind == EVENT_THROTTLED) &&
	       task->kind == TASK_THREAD &&
	       (task->state == STATE_RUNNABLE || (task->woken_early && task_is_asleep(task)));
}

void wait_path_note_event(struct wait_path *path, const struct scope *scope, const struct event *event,
			  const struct task *task);

/* `last_cpu` is where the thread ran before, for traces that do not record migrations. */
struct wait wait_from_span(const struct scope *scope, const struct state_span *span,
			   const struct wait_path *path, uint16_t last_cpu);

struct cpu_occupant {
	struct identity who;
	int16_t prio;
	uint64_t ns;
};

struct blamer {
	struct scope *scope;
	struct activities activities;  /* They need to be told of every span. */
	struct identity *exited_tasks; /* A ring of the tasks that ended last. */
	uint64_t exited_count;
	struct map exited_by_task;
	uint64_t slices_visited;

	/* The explanation so far. */
	uint64_t breakdown[CAUSE_COUNT];
	struct activity_sums busy_with;
	struct cpu_occupant *occupants;
	size_t occupant_count;
	size_t occupant_capacity;
	struct map occupant_by_task;
};

/* Takes a zeroed struct. */
void blamer_init(struct blamer *blamer, struct scope *scope, bool hears_every_span);

/* Returns how many turns the model should keep for each CPU, to hold about `total` in all. */
uint32_t blamer_slices_per_cpu(uint32_t cpus, uint32_t total);

/* Takes every event that an observer gets. */
void blamer_note_event(struct blamer *blamer, const struct event *event, const struct task *task);

/* An explanation is: clear; add one or more waits, each clipped to [from, to); sort the holders. */
void blamer_clear(struct blamer *blamer);
void blamer_add_wait(struct blamer *blamer, const struct wait *wait, uint64_t from, uint64_t to);
void blamer_sort_occupants(struct blamer *blamer);

/* In place of blamer_add_wait(), at a fixed cost: looks at a few moments, and has them stand for `weight` ns.
 */
void blamer_sample_wait(struct blamer *blamer, const struct wait *wait, uint64_t weight);

/* Returns for how long the idlest CPU outside the task's affinity was idle during the wait, and which. */
uint64_t blamer_forbidden_idle(struct blamer *blamer, const struct task *task, const struct wait *wait,
			       uint16_t *cpu);

void blamer_release(struct blamer *blamer);
