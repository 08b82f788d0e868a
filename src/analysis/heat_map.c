#include "analysis/heat_map.h"

#include "base/clock.h"

#define NARROWEST_COLUMN (125 * NS_PER_US)

static struct heat_column join(const struct heat_column *left, const struct heat_column *right)
{
	struct heat_column sum = { .worst = right->worst.ns > left->worst.ns ? right->worst : left->worst };

	for (size_t row = 0; row < HEAT_ROWS; row++)
		sum.counts[row] = left->counts[row] + right->counts[row];
	return sum;
}

void heat_map_cover(struct heat_map *map, uint64_t duration)
{
	for (; duration / HEAT_COLUMNS >= map->column_ns; map->column_ns *= 2)
		for (size_t i = 0; i < HEAT_COLUMNS; i++)
			map->columns[i] = 2 * i < HEAT_COLUMNS
						  ? join(&map->columns[2 * i], &map->columns[2 * i + 1])
						  : (struct heat_column){ 0 };
}

static void on_span(void *context, const struct state_span *span)
{
	struct heat_map *map = context;
	struct window window = map->waits->scope->window;

	if (span->state != STATE_RUNNABLE || span->task->kind != TASK_THREAD || span->end < window.from ||
	    span->start > window.to)
		return;

	const struct wait_thread *thread = engine_thread(map->waits, span->task);
	uint64_t end = MIN(span->end, window.to), ns = end - span->start, us = ns / NS_PER_US;

	if (!thread || !thread->is_in_scope)
		return;
	heat_map_cover(map, end - window.from);

	struct heat_column *column = &map->columns[(end - window.from) / map->column_ns];

	column->counts[us ? MIN(64 - __builtin_clzll(us), HEAT_ROWS - 1) : 0]++;
	if (ns > column->worst.ns)
		column->worst =
			(struct worst_wait){ .start = span->start, .ns = ns, .who = identity_of(span->task) };
}

void heat_map_begin(struct heat_map *map, struct waits *waits)
{
	map->waits = waits;
	map->column_ns = NARROWEST_COLUMN;
	if (!waits->scope->model->out_of_memory)
		model_observe(waits->scope->model, &(struct observer){ .context = map, .on_span = on_span });
}
