#include "analysis/thread_index.h"

static uint64_t key_of(int32_t tid, uint16_t generation)
{
	return (uint64_t)generation << 32 | (uint32_t)tid;
}

static struct kept_span open_span_of(const struct model *model, const struct task *task)
{
	if (!task || !task->since || model->finished || task->state == STATE_DEAD ||
	    model_known_state(model, task) == STATE_UNKNOWN)
		return (struct kept_span){ 0 };
	return (struct kept_span){ task->since, model->now, .cpu = task->cpu, .state = task->state };
}

void thread_index_make(struct thread_index *index, const struct waits *waits)
{
	struct model *model = waits->scope->model;

	index->items = calloc(waits->threads.count + 1, sizeof(*index->items));
	model->out_of_memory |= !index->items;
	for (; index->items && index->count < waits->threads.count; index->count++) {
		const struct wait_thread *thread =
			(const struct wait_thread *)waits->threads.rows[index->count];
		struct indexed_thread *item = &index->items[index->count];

		*item = (struct indexed_thread){ wait_thread_identity(thread), thread->history.last,
						 open_span_of(model, thread->row.task) };
		model->out_of_memory |=
			!map_put(&index->by_task, key_of(item->who.tid, item->who.generation), item);
	}
}

const struct indexed_thread *thread_index_find(const struct thread_index *index, int32_t tid,
					       uint16_t generation)
{
	return map_get(&index->by_task, key_of(tid, generation));
}

void thread_index_release(struct thread_index *index)
{
	free(index->items);
	map_release(&index->by_task, NULL);
}
