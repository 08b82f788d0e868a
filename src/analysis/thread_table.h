/* A record of figures for each thread, which stays after the thread has gone. */
#pragma once

#include "base/macros.h"
#include "profile/scope.h"

/* The first member of every record. */
struct thread_row {
	struct identity who; /* Final once `task` is NULL. */
	struct task *task;
	uint32_t position; /* In the roster. */
	uint32_t threads;  /* More than one in a group's record. */
};

struct thread_table {
	struct scope *scope;
	size_t record_size;
	void (*release)(void *record);
	struct thread_row **rows;
	size_t count;
	size_t capacity;
	TASK_SLOT(struct thread_row *) row_of_task;
};

/* `release` frees what a record owns, and can be NULL. */
void thread_table_init(struct thread_table *table, struct scope *scope, size_t record_size,
		       void (*release)(void *record));

void *thread_table_add(struct thread_table *table, struct task *task);

/* Returns the task's record, zeroed when new; NULL when out of memory. */
static inline void *thread_table_get(struct thread_table *table, struct task *task)
{
	struct thread_row *row = *SLOT_OF(task, table->row_of_task);

	return row ? row : thread_table_add(table, task);
}

/* Call on EVENT_FREE. Returns the task's record, if it has one. */
void *thread_table_retire(struct thread_table *table, struct task *task);

void thread_table_remove(struct thread_table *table, struct thread_row *row);

/* Retires the tasks still alive, and drops the records that the scope leaves out. */
void thread_table_finish(struct thread_table *table, bool add_inactive_threads);

/* Makes a record for each group, from its members' in a finished roster. merge() is false without memory. */
void thread_table_group(const struct thread_table *threads, enum grouping grouping,
			bool (*merge)(void *sum, const void *part), struct thread_table *groups);

/* Largest key first, then by tid. */
void thread_table_sort(struct thread_table *table, uint64_t (*key)(const void *record, size_t which),
		       size_t which);

void thread_table_release(struct thread_table *table);
