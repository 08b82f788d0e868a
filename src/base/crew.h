/* Threads that share a few tasks with their caller, and then wait for the next ones. */
#pragma once

#include <stddef.h>

#include <schedscope/common.h>

enum {
	CREW_TASK_LIMIT = 32
};

struct crew;

typedef void crew_task(void *context, size_t index);

int crew_start(size_t helpers, const char *name, struct crew **out, struct schedscope_error *err);

/*
 * Runs the task for each index below `count`, and returns when all are done. The caller takes those that no
 * helper has begun, so one that gets no CPU delays nothing. With a NULL crew it takes them all.
 */
void crew_run(struct crew *crew, crew_task *task, void *context, size_t count);

/* Accepts NULL. */
void crew_stop(struct crew *crew);
