/* A record of figures for each thread, which stays after the thread has gone. */
#pragma once

#include "base/macros.h"
#include "profile/scope.h"

/* The first member of every record. */
struct member {
	struct identity who; /* Final once `task` is NULL. */
	struct task *task;
	uint32_t position; /* In the roster. */
	uint32_t threads;  /* More than one in a group's record. */
};

/* Start with scope and record_size set, and release if records own memory. */
struct roster {
	struct scope *scope;
	size_t record_size;
	void (*release)(void *record);
	struct member **members;
	size_t count;
	size_t capacity;
};

void *roster_add(struct roster *roster, struct task *task);

/* Returns the task's record, zeroed when new; NULL when out of memory. */
static inline void *roster_get(struct roster *roster, struct task *task)
{
	return task->analysis ? task->analysis : roster_add(roster, task);
}

/* Call on EVENT_FREE. Returns the task's record, if it has one. */
void *roster_retire(struct task *task);

void roster_remove(struct roster *roster, struct member *member);

/* Retires the tasks still alive, and drops the records that the scope leaves out. */
void roster_finish(struct roster *roster, bool add_inactive_threads);

/* Makes a record for each group, from its members' in a finished roster. merge() is false without memory. */
void roster_group(const struct roster *threads, enum grouping grouping,
		  bool (*merge)(void *sum, const void *part), struct roster *groups);

/* Largest key first, then by tid. */
void roster_sort(struct roster *roster, uint64_t (*key)(const void *record, size_t which), size_t which);

void roster_release(struct roster *roster);
