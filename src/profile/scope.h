/* What a report is about, and how the threads that it covers are named. */
#pragma once

#include "event/stack.h"
#include "event/time_window.h"
#include "model/model.h"

/* A task as it was at one moment. It outlives the task. */
struct identity {
	int32_t tid;
	int32_t pid;
	int32_t parent_pid;
	int32_t own_tid; /* The ids in its innermost pid namespace; 0 if that is the root. */
	int32_t own_pid;
	int32_t local_tid; /* The ids in the recorder's pid namespace; 0 if that is the root. */
	int32_t local_pid;
	uint32_t cgroup;
	uint16_t generation;
	bool is_kthread;
	struct comm comm;
	struct comm process_name;
};

struct identity identity_of(const struct task *task);

enum grouping {
	BY_THREAD,
	BY_PROCESS,
	BY_COMM,
	BY_CGROUP,
	GROUPING_COUNT
};

/* Returns the word that --by takes, or NULL for GROUPING_COUNT. */
static inline const char *grouping_name(size_t grouping)
{
	static const char *const names[GROUPING_COUNT + 1] = { "thread", "process", "comm", "cgroup" };

	return names[grouping];
}

struct scope {
	struct model *model;
	const struct machine_info *machine; /* Its features can grow while a trace is read. */
	struct window window;
	/* A thread has to match one item of each list. NULL is any; otherwise a list ends with 0 or NULL. */
	const int32_t *tids;
	const int32_t *pids;
	const char *const *comms;			   /* Globs. */
	const char *const *cgroups;			   /* Paths. Each includes the cgroups below it. */
	bool (*chooses)(const void *context, int32_t tid); /* A capture's task filter; can be NULL. */
	const void *context;
	/* The trace has bursts of interrupts that do not say how long they paused. */
	bool irq_is_upper_bound;
};

bool scope_includes(const struct scope *scope, const struct identity *who);

/* `task` can be NULL, which no filter includes. */
bool scope_includes_task(const struct scope *scope, const struct task *task);

/* A waker's stack is named after the waker, but the filters apply to the thread that it woke. */
bool scope_includes_stack(const struct scope *scope, const struct stack *stack, const struct task *task);

static inline bool scope_is_filtered(const struct scope *scope)
{
	return scope->tids || scope->pids || scope->comms || scope->cgroups || scope->chooses;
}

static inline bool scope_has(const struct scope *scope, enum trace_feature feature)
{
	return scope->machine->features & feature;
}
