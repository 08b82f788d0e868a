/*
 * The state of the traced machine: what each CPU runs, which tasks exist and what they are doing.
 * It takes events in time order, from a capture or from a file, and tells its listeners a consistent
 * story: every CPU has an unbroken chain of switches, and no task is mentioned outside its lifetime.
 */
#pragma once

#include <stddef.h>

#include "base/ledger.h"
#include "base/string_pool.h"
#include "model/task.h"

/* A stretch of time that a task spent in one state. The task still holds that state's details. */
struct state_span {
	struct task *task;
	uint64_t start;
	uint64_t end;
	const struct wakeup *wakeup; /* What ended a sleep, if known. Its time is early if it came first. */
	enum task_state state;
	bool unfinished; /* Cut off by the end of the trace. */
};

/*
 * `task` is the event's subject. It is NULL for a loss, for counters, and for a tracepoint or a stack of a
 * thread that is not known. EVENT_FREE is the last mention of any task.
 */
typedef void model_event_handler(void *context, const struct event *event, struct task *task);

/* Hears every event: a switch before it changes the model, the others after. */
struct model_recorder {
	model_event_handler *on_switch;
	model_event_handler *on_waking;
	model_event_handler *on_other;
	void *context;
};

/* Hears spans, and the events other than switches and wakeups. */
struct model_analyst {
	void (*on_span)(void *context, const struct state_span *span);
	model_event_handler *on_event;
	void *context;
	uint64_t shortest_span; /* Shorter ones are not told. */
	uint32_t slices_kept;	/* For each CPU: a power of two. Set before the first event. */
	uint32_t busy_offset;	/* Of the part of a task's analysis that most spans touch; 0 if none. */
};

/* A task's time on a CPU, until the next turn starts. It outlives the task. */
struct sched_slice {
	uint64_t start;
	int32_t tid;
	int16_t prio; /* The most favoured that the task was seen with. */
	uint16_t generation;
};

/* The pending sched state of a CPU. Its open slice is `current`, from current->since. */
struct cpu_state {
	struct task *current;	    /* NULL before the CPU's first event. */
	struct sched_slice *slices; /* A ring of the latest ones. */
	uint64_t slice_mask;
	uint64_t slice_count;
	bool dropping;			      /* It is in a gap because events were dropped. */
	struct throttle_start throttle_start; /* For the next reading of a throttle clock. */
	struct task idle;
	struct task lost;
	struct task filtered;
};

/* A zeroed struct is an empty model. */
struct model {
	uint64_t now;
	struct cpu_state **cpus; /* NULL where a CPU has had no event. */
	size_t cpu_capacity;
	struct map tasks;	      /* By tid. */
	struct map tasks_by_inner_id; /* Those in pid namespaces. */
	struct string_pool strings;
	struct map throttle_clocks;
	struct map tracepoint_types; /* By the pool id of their name. */
	uint64_t offcpu_from;	     /* For a capture's stacks: its start, and */
	uint64_t shortest_offcpu;    /* the least length. */
	uint64_t births;
	uint64_t tasks_added;		/* Born or not. */
	struct section *spare_sections; /* Linked by their parents. */
	uint32_t dropping_cpus;
	uint64_t last_drop_end;
	uint64_t missed_switches;	/* Gaps that no loss explains: the kernel did not report a switch. */
	struct ledger ledger;		/* The source of the events and the listeners add to it too. */
	uint64_t ledger_from;		/* Events up to this time are not entered, */
	uint64_t ledger_until;		/* nor those after this, unless it is 0. */
	struct model_recorder recorder; /* Any of their functions can be NULL. */
	struct model_analyst analyst;
	struct {
		void (*consume)(void *context, const struct event *const *events, size_t count);
		void *context;
	} diversion;	       /* If set, it gets the events in the model's place. */
	bool in_pid_namespace; /* The recorder is, so it knows tasks by their local ids. */
	bool finished;
	bool out_of_memory; /* Events were dropped. */
};

/* A sorter_consumer. An event from before model->now is taken to happen now. */
void model_consume(void *model, const struct event *const *events, size_t count);

/* Drops the clocks of groups that have not run for a long time. */
void model_forget_throttle_clocks(struct model *model);

/* The state of a task's open span: unknown if a gap or a loss may hide a change. */
enum task_state model_known_state(const struct model *model, const struct task *task);

/* A later event shows that the CPU does not run what it seems to. Its present turn becomes a gap. */
void model_doubt_cpu(struct model *model, uint16_t cpu);

/* Ends every open span. */
void model_finish(struct model *model, uint64_t time);

void model_release(struct model *model);

static inline struct task *model_find_task(const struct model *model, int32_t tid)
{
	return map_get(&model->tasks, (uint32_t)tid);
}

static inline struct task *model_current(const struct model *model, size_t cpu)
{
	return cpu < model->cpu_capacity && model->cpus[cpu] ? model->cpus[cpu]->current : NULL;
}

/* Takes an index below turn_count, and at most turn_mask + 1 below. */
static inline struct sched_slice *cpu_slice(const struct cpu_state *cpu, uint64_t index)
{
	return &cpu->slices[index & cpu->slice_mask];
}

/* Returns the main thread of a process's first parent, or NULL if that is gone or was never seen. */
struct task *model_find_parent(const struct model *model, const struct task *process);
