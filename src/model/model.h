/*
 * The state of the traced machine: what each CPU runs, which tasks exist and what they are doing.
 * It takes events in time order, from a capture or from a file, and tells its observers a consistent
 * story: every CPU has an unbroken chain of switches, and no task is mentioned outside its lifetime.
 */
#pragma once

#include <stddef.h>

#include "base/ledger.h"
#include "base/ring.h"
#include "base/string_pool.h"
#include "event/tracepoint.h"
#include "model/cgroup_aliases.h"
#include "model/observer.h"
#include "model/slot.h"
#include "model/task_table.h"

/* A task's time on a CPU, until the next slice starts. It outlives the task. */
struct sched_slice {
	uint64_t start;
	int32_t tid;
	int16_t prio; /* The most favoured that the task was seen with. */
	uint16_t generation;
};

/* The pending sched state of a CPU. Its open slice is `current`, from current->since. */
struct cpu_state {
	struct task *current; /* NULL before the CPU's first event. */
	RING(struct sched_slice) slices;
	bool dropping;			      /* The CPU is in a gap because events were dropped. */
	uint64_t drop_end;		      /* When the last such gap ended. */
	struct throttle_start throttle_start; /* Goes with the next reading of a throttle clock. */
	struct task idle;
	struct task lost;
	struct task filtered;
};

/* A thread's latest sleep, which is kept until its stack has come. */
struct last_sleep {
	uint64_t start;
	uint64_t end; /* 0 for none. */
	bool sampled_at_end;
};

/* A capture's off-CPU stacks come without their times, which the model adds. */
struct offcpu_timing {
	uint64_t from; /* The capture's start; 0 if no stacks need times. */
	uint64_t shortest;
	TASK_SLOT(struct last_sleep) last_sleep;
};

/* See model/bypass.h. */
struct bypass {
	uint32_t step; /* It is 0 while the model gets every event. */
	uint32_t steps_taken;
	uint64_t began; /* These two are of the latest bypass. */
	uint64_t ended;
	uint64_t total_ns;
};

/* A zeroed struct is an empty model. */
struct model {
	uint64_t now;
	struct cpu_state **cpus; /* NULL where a CPU has had no event. */
	size_t cpu_capacity;
	struct task_table tasks;
	struct string_pool strings;
	struct cgroup_aliases aliases;
	struct map throttle_clocks;
	struct map tracepoint_types; /* By the pool id of their name. */
	struct offcpu_timing offcpu;
	struct bypass bypass;
	struct section *spare_sections; /* Linked by their parents. */
	uint32_t dropping_cpus;
	uint64_t last_drop_end;
	uint64_t missed_switches; /* Gaps that no loss explains: the kernel did not report a switch. */
	struct {
		void (*consume)(void *context, const struct event *const *events, size_t count);
		void *context;
	} diversion;	       /* If set, it gets the events in the model's place. */
	bool in_pid_namespace; /* The recorder runs in one, so it knows tasks by their local ids. */
	bool finished;
	/* An allocation has failed. What feeds the model and what observes it set this flag too. */
	bool out_of_memory;
	uint16_t slot_bytes_claimed;
	struct observers observers;
	struct ledger ledger;  /* The source of the events and the observers add to it too. */
	uint64_t ledger_from;  /* Events up to this time are not entered in the ledger. */
	uint64_t ledger_until; /* Nor are events after this time, unless it is 0. */
};

/* Copies the observer. A model takes up to OBSERVER_LIMIT. */
void model_observe(struct model *model, const struct observer *observer);

/* Has the model give times to off-CPU stacks from then on, and drop those of shorter sleeps. */
void model_time_offcpu(struct model *model, uint64_t from, uint64_t shortest);

/* A sorter_consumer. An event from before model->now is taken to happen now. */
void model_consume(void *model, const struct event *const *events, size_t count);

/* Drops the clocks of groups that have not run for a long time. */
void model_forget_throttle_clocks(struct model *model);

/* The state of a task's open span: unknown if a gap or a loss may hide a change. */
enum task_state model_known_state(const struct model *model, const struct task *task);

/* A later event shows that the CPU does not run what it seems to. Its present slice becomes a gap. */
void model_doubt_cpu(struct model *model, uint16_t cpu);

/* Ends every open span. */
void model_finish(struct model *model, uint64_t time);

void model_release(struct model *model);

static inline struct task *model_find_task(const struct model *model, int32_t tid)
{
	return task_table_find(&model->tasks, tid);
}

static inline struct task *model_current(const struct model *model, size_t cpu)
{
	return cpu < model->cpu_capacity && model->cpus[cpu] ? model->cpus[cpu]->current : NULL;
}

static inline struct tracepoint_catalog model_tracepoints(struct model *model)
{
	return (struct tracepoint_catalog){ &model->tracepoint_types, &model->strings };
}
