/* Measures unbroken runs: a thread's time on CPUs until it sleeps or wakes another. Preemption breaks none.
 */
#pragma once

#include "model/model.h"

struct run {
	uint64_t start;
	uint64_t end;
	uint64_t ns; /* Less than the whole time if the thread was preempted. */
	bool unfinished;
};

/* The run that a thread is in. A start of 0 stands for none. */
struct open_run {
	uint64_t start;
	uint64_t ns;
};

struct metered_slice {
	uint64_t counted_until;
	struct run longest; /* The longest run that a wakeup has ended within the slice. */
};

/* Start with the first two set. `shortest` can be changed at any time. */
struct run_meter {
	/* Hears of a run at the end of each of its slices, once it has lasted `shortest`. */
	void (*on_run)(void *context, struct task *task, const struct run *run);
	void *context;
	uint64_t shortest;
	struct model *model;
	TASK_SLOT(struct open_run) of_task;
	struct metered_slice *slices; /* By CPU. */
	size_t cpu_capacity;
};

/* Makes the meter an observer of the model. */
void run_meter_begin(struct run_meter *meter, struct model *model);

/* Returns the run that a running thread is in at `now`. An unreported switch may yet show it to be false. */
struct run run_meter_read(struct run_meter *meter, struct task *task, uint64_t now);

void run_meter_release(struct run_meter *meter);
