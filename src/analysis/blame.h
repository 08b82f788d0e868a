/* Explains a wait for a CPU: splits it into causes, and finds who occupied the CPU meanwhile. */
#pragma once

#include "analysis/activities.h"
#include "analysis/cause.h"
#include "analysis/exited_tasks.h"
#include "analysis/stalls.h"
#include "analysis/wait_path.h"

struct blamer {
	struct scope *scope;
	struct activities activities;
	struct exited_tasks exited;
	uint64_t slices_visited; /* Measures the work done. The caller may reset it. */

	/* The rest is the explanation so far. */
	uint64_t breakdown[CAUSE_COUNT];
	struct activity_sums busy_with;
	struct cpu_occupant *occupants;
	size_t occupant_count;
	size_t occupant_capacity;
	struct map occupant_by_task; /* Holds one more than the index. */
};

/* Takes a zeroed struct. A caller that sees every span passes each to activities_note_span(). */
void blamer_init(struct blamer *blamer, struct scope *scope, bool sees_every_span);

/* Returns how many slices the model should keep for each CPU, to hold about `total` in all. */
uint32_t blamer_slices_per_cpu(uint32_t cpus, uint32_t total);

/* Takes every event that an observer gets. */
void blamer_note_event(struct blamer *blamer, const struct event *event, const struct task *task);

/* To explain, clear the blamer, add one or more waits, each clipped to [from, to), and sort the occupants. */
void blamer_clear(struct blamer *blamer);
void blamer_add_wait(struct blamer *blamer, const struct wait *wait, uint64_t from, uint64_t to);
void blamer_sort_occupants(struct blamer *blamer);

/* Replaces blamer_add_wait() at a fixed cost: it looks at a few moments, which stand for `weight` ns. */
void blamer_sample_wait(struct blamer *blamer, const struct wait *wait, uint64_t weight);

/* Finds the CPU outside the task's affinity that was idle longest during the wait, and returns that time. */
uint64_t blamer_forbidden_idle(struct blamer *blamer, const struct task *task, const struct wait *wait,
			       uint16_t *cpu);

void blamer_release(struct blamer *blamer);
