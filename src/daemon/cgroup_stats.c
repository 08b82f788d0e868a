#include "daemon/cgroup_stats.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#define SERIES_LIFETIME (600 * NS_PER_S)

const uint64_t latency_bounds[LATENCY_BUCKETS] = {
	10 * NS_PER_US, 30 * NS_PER_US, 100 * NS_PER_US, 300 * NS_PER_US, NS_PER_MS,
	3 * NS_PER_MS,	10 * NS_PER_MS, 30 * NS_PER_MS,	 100 * NS_PER_MS, 300 * NS_PER_MS,
	NS_PER_S,	3 * NS_PER_S,	10 * NS_PER_S,
};

bool cgroup_figures_init(struct cgroup_figures *figures, struct model *model, size_t limit)
{
	*figures = (struct cgroup_figures){ .model = model,
					    .series = calloc(limit + 1, sizeof(*figures->series)),
					    .count = 1,
					    .limit = limit };
	if (figures->series)
		snprintf(figures->series->label, CGROUP_LABEL_SIZE, "other");
	return figures->series;
}

static struct cgroup_series *find_or_add(struct cgroup_figures *figures, const char *path)
{
	struct cgroup_series *series = figures->series, fresh = { 0 };

	if (!path)
		return figures->series;

	char escaped[2 * CGROUP_LABEL_SIZE];

	/* A label that was cut short could be another cgroup's. */
	if (snprintf(fresh.label, sizeof(fresh.label), "%s", text_escape(path, escaped, sizeof(escaped))) >=
	    CGROUP_LABEL_SIZE)
		return figures->series;
	for (; series < figures->series + figures->count; series++)
		if (strcmp(series->label, fresh.label) == 0)
			return series;
	if (figures->count > figures->limit)
		return figures->series;
	figures->count++;
	*series = fresh;
	return series;
}

static struct cgroup_series *series_of(struct cgroup_figures *figures, const struct task *task)
{
	struct cgroup_series *series = map_get(&figures->by_id, task->traits.cgroup);

	if (UNLIKELY(!series)) {
		series = find_or_add(figures, string_pool_get(&figures->model->strings, task->traits.cgroup));
		map_put(&figures->by_id, task->traits.cgroup, series); /* Failing only costs time. */
	}
	series->last_active = figures->model->now;
	return series;
}

void cgroup_figures_note_span(struct cgroup_figures *figures, const struct span *span)
{
	if (span->state != STATE_RUNNABLE || span->task->kind != TASK_THREAD)
		return;

	struct cgroup_series *series = series_of(figures, span->task);
	uint64_t ns = span->end - span->start;
	size_t bucket = 0;

	while (bucket < LATENCY_BUCKETS && ns > latency_bounds[bucket])
		bucket++;
	series->waits[bucket]++;
	series->wait_ns += ns;
	if (series == figures->series && span->task->traits.cgroup)
		ledger_add(&figures->model->ledger, LEFT_OUT_CGROUP_WAITS, 1);
}

void cgroup_figures_note_event(struct cgroup_figures *figures, const struct event *event,
			       const struct task *task)
{
	if (event->kind == EVENT_THROTTLED && task->kind == TASK_THREAD)
		series_of(figures, task)->throttled_ns += event->throttled.ns;
}

void cgroup_figures_expire(struct cgroup_figures *figures)
{
	size_t before = figures->count;

	for (size_t i = figures->count; --i;)
		if (figures->series[i].last_active + SERIES_LIFETIME < figures->model->now)
			figures->series[i] = figures->series[--figures->count];
	if (figures->count < before || figures->removals != figures->model->strings.removals)
		map_release(&figures->by_id, NULL);
	figures->removals = figures->model->strings.removals;
}

void cgroup_figures_release(struct cgroup_figures *figures)
{
	map_release(&figures->by_id, NULL);
	free(figures->series);
}
