#include "analysis/thread_table.h"

#include <string.h>

#include "base/array.h"

void thread_table_init(struct thread_table *table, struct scope *scope, size_t row_size,
		       void (*release)(void *row))
{
	*table = (struct thread_table){ .scope = scope, .row_size = row_size, .release = release };
	SLOT_CLAIM(scope->model, table->row_of_task);
}

static struct thread_row *append(struct thread_table *table)
{
	struct thread_row *row = calloc(1, table->row_size);

	if (!row || !ARRAY_RESERVE(table->rows, table->capacity, table->count + 1)) {
		free(row);
		table->scope->model->out_of_memory = true;
		return NULL;
	}
	row->position = (uint32_t)table->count;
	table->rows[table->count++] = row;
	return row;
}

void *thread_table_add(struct thread_table *table, struct task *task)
{
	struct thread_row *row = append(table);

	if (row) {
		row->task = task;
		row->threads = 1;
	}
	*SLOT_OF(task, table->row_of_task) = row;
	return row;
}

void *thread_table_retire(struct thread_table *table, struct task *task)
{
	struct thread_row *row = MOVE(*SLOT_OF(task, table->row_of_task));

	if (row) {
		row->who = identity_of(task);
		row->task = NULL;
	}
	return row;
}

void thread_table_remove(struct thread_table *table, struct thread_row *row)
{
	struct thread_row *last = table->rows[--table->count];

	last->position = row->position;
	table->rows[last->position] = last;
	if (table->release)
		table->release(row);
	free(row);
}

void thread_table_finish(struct thread_table *table, bool add_inactive_threads)
{
	struct task *task;

	MAP_FOR_EACH(&table->scope->model->tasks.by_tid, task) {
		if (add_inactive_threads)
			thread_table_get(table, task);
		thread_table_retire(table, task);
	}
	for (size_t i = table->count; i--;)
		if (!scope_includes(table->scope, &table->rows[i]->who))
			thread_table_remove(table, table->rows[i]);
}

static uint64_t group_key(struct scope *scope, enum grouping grouping, const struct identity *who)
{
	if (grouping == BY_COMM)
		return string_pool_intern(&scope->model->strings, who->comm.text, COMM_SIZE);
	/* A thread whose process is unknown stands alone. */
	return grouping == BY_CGROUP ? who->cgroup : (uint32_t)(who->pid ? who->pid : who->tid);
}

void thread_table_group(const struct thread_table *threads, enum grouping grouping, thread_row_merge *merge,
			struct thread_table *groups)
{
	struct map by_key = { 0 };

	*groups = (struct thread_table){ .scope = threads->scope,
					 .row_size = threads->row_size,
					 .release = threads->release };
	for (size_t i = 0; i < threads->count; i++) {
		const struct thread_row *thread = threads->rows[i];
		uint64_t key = group_key(threads->scope, grouping, &thread->who);
		struct thread_row *group = map_get(&by_key, key);

		if (!group && (!(group = append(groups)) || !map_put(&by_key, key, group))) {
			threads->scope->model->out_of_memory = true;
			break;
		}
		if (!group->threads++)
			group->who = thread->who;
		threads->scope->model->out_of_memory |= !merge(group, thread);
	}
	map_release(&by_key, NULL);
}

struct sort_order {
	thread_row_stat *stat;
	size_t which;
};

static int compare(const void *left, const void *right, void *context)
{
	const struct thread_row *a = *(struct thread_row *const *)left,
				*b = *(struct thread_row *const *)right;
	const struct sort_order *order = context;
	uint64_t key_a = order->stat(a, order->which), key_b = order->stat(b, order->which);

	return key_a != key_b ? COMPARE(key_b, key_a) : COMPARE(a->who.tid, b->who.tid);
}

void thread_table_sort(struct thread_table *table, thread_row_stat *stat, size_t which)
{
	if (table->count)
		qsort_r(table->rows, table->count, sizeof(struct thread_row *), compare,
			&(struct sort_order){ stat, which });
	for (size_t i = 0; i < table->count; i++)
		table->rows[i]->position = (uint32_t)i;
}

void thread_table_release(struct thread_table *table)
{
	while (table->count)
		thread_table_remove(table, table->rows[table->count - 1]);
	free(table->rows);
}
