/*
 * Under load, most switches and wakeups can go straight to the trace, and bypass the model. It still gets
 * every other event, after an EVENT_CATCH_UP that says what that CPU runs by then, so it makes the same
 * repairs. Only the states of the tasks that it follows are right meanwhile, and observers get no spans.
 */
#pragma once

#include "model/model.h"

/* The latest events of each kind about one task. A time of 0 stands for none. */
struct sightings {
	struct sighting {
		uint64_t time;
		uint16_t cpu;
	} in, out, woken, moved; /* A migration's CPU is its destination. */
	int16_t prio;
	uint16_t left_in; /* A switch_state. */
	bool io_wait;
	uint16_t woken_to;
};

/* Begins a bypass, or its next step. The model has had every event up to that time. */
void bypass_begin_step(struct model *model, uint64_t time);

/* The model will get all of the task's events in this step. Its state must have been restored. */
static inline void bypass_follow(const struct model *model, struct task *task)
{
	task->followed_in = model->bypass.step;
}

/* Whether the task's state is right. */
static inline bool bypass_follows(const struct model *model, const struct task *task)
{
	return !model->bypass.step || task->followed_in == model->bypass.step;
}

/* Applies an EVENT_CATCH_UP. */
void bypass_catch_up(struct model *model, const struct event *event);

/*
 * Ends a step for one CPU, once all have caught up. If the task that it seems to run has been seen on another
 * since, it has missed a switch.
 */
void bypass_check_cpu(struct model *model, uint16_t cpu, const struct sightings *of_its_task);

/* Makes a task's state right again, between two steps. */
void bypass_restore(struct model *model, struct task *task, const struct sightings *seen);

/* Every task's state must have been restored. */
void bypass_end(struct model *model, uint64_t time);
