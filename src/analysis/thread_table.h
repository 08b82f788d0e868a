/* A row of stats for each thread. A row stays after its thread has gone. */
#pragma once

#include "base/macros.h"
#include "profile/scope.h"

/* Every row begins with this. The rest of it belongs to the analysis. */
struct thread_row {
	struct identity who; /* Is set when `task` becomes NULL. */
	struct task *task;
	uint32_t position; /* The row's index in its table. */
	uint32_t threads;  /* How many threads the row sums up. */
};

struct thread_table {
	struct scope *scope;
	size_t row_size;
	void (*release)(void *row);
	struct thread_row **rows;
	size_t count;
	size_t capacity;
	TASK_SLOT(struct thread_row *) row_of_task;
};

/* Returns one of a row's stats, by which the row can be sorted. */
typedef uint64_t thread_row_stat(const void *row, size_t which);

/* Adds a thread's row to its group's. Returns false when out of memory. */
typedef bool thread_row_merge(void *sum, const void *part);

/* `release` frees what a row owns, and can be NULL. */
void thread_table_init(struct thread_table *table, struct scope *scope, size_t row_size,
		       void (*release)(void *row));

/* This is the slow path of thread_table_get(), for a task that has no row yet. */
void *thread_table_add(struct thread_table *table, struct task *task);

/* Returns the task's row, which is zeroed when new; NULL when out of memory. */
static inline void *thread_table_get(struct thread_table *table, struct task *task)
{
	struct thread_row *row = *SLOT_OF(task, table->row_of_task);

	return row ? row : thread_table_add(table, task);
}

/* Detaches a task from its row; call it on EVENT_FREE. Returns the row, if the task has one. */
void *thread_table_retire(struct thread_table *table, struct task *task);

/* Frees a retired row. The last row takes its position. */
void thread_table_remove(struct thread_table *table, struct thread_row *row);

/* Retires the tasks that are still alive, and drops the rows that the scope leaves out. */
void thread_table_finish(struct thread_table *table, bool add_inactive_threads);

/* Fills `groups` with a row for each group of the threads in a finished table. */
void thread_table_group(const struct thread_table *threads, enum grouping grouping, thread_row_merge *merge,
			struct thread_table *groups);

/* Sorts the rows by a stat, largest first, and then by tid. */
void thread_table_sort(struct thread_table *table, thread_row_stat *stat, size_t which);

void thread_table_release(struct thread_table *table);
