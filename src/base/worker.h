/* Runs jobs in order on a thread of its own, so that no disk or pipe can stall the draining of events. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <schedscope/common.h>

/* The first member of a larger struct. */
struct job {
	struct job *next;
	void (*run)(struct job *job);
	uint64_t bytes; /* How much memory the job keeps alive. */
};

struct job_queue {
	struct job *first;
	struct job *last;
};

/* A zeroed struct can be stopped. */
struct worker {
	pthread_t thread;
	bool is_running;
	pthread_mutex_t lock; /* Guards the rest. */
	pthread_cond_t changed;
	struct job_queue waiting;
	struct job_queue done;
	uint64_t backlog;
	bool stopping;
};

int worker_start(struct worker *worker, const char *name, struct schedscope_error *err);
void worker_submit(struct worker *worker, struct job *job);

/* Returns the bytes of the jobs that are not done. */
uint64_t worker_backlog(struct worker *worker);

/* Waits until the backlog is no larger than that. */
void worker_await_backlog(struct worker *worker, uint64_t bytes);

/* Gives a job back, or returns NULL. */
struct job *worker_take_done(struct worker *worker);

/* Waits until every job is done. */
void worker_stop(struct worker *worker);
