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

bool cgroup_stats_init(struct cgroup_stats *stats, struct model *model, size_t limit)
{
	*stats = (struct cgroup_stats){ .model = model,
					.series = calloc(limit + 1, sizeof(*stats->series)),
					.count = 1,
					.limit = limit };
	if (stats->series)
		snprintf(stats->series->label, CGROUP_LABEL_SIZE, "other");
	return stats->series;
}

static struct cgroup_series *find_or_add(struct cgroup_stats *stats, const char *path)
{
	struct cgroup_series *series = stats->series, fresh = { 0 };

	if (!path)
		return stats->series;

	char escaped[2 * CGROUP_LABEL_SIZE];

	/* A label that was cut short could be another cgroup's. */
	if (snprintf(fresh.label, sizeof(fresh.label), "%s", text_escape(path, escaped, sizeof(escaped))) >=
	    CGROUP_LABEL_SIZE)
		return stats->series;
	for (; series < stats->series + stats->count; series++)
		if (strcmp(series->label, fresh.label) == 0)
			return series;
	if (stats->count > stats->limit)
		return stats->series;
	stats->count++;
	*series = fresh;
	return series;
}

static struct cgroup_series *series_of(struct cgroup_stats *stats, const struct task *task)
{
	struct cgroup_series *series = map_get(&stats->by_id, task->traits.cgroup);

	if (UNLIKELY(!series)) {
		series = find_or_add(stats, string_pool_get(&stats->model->strings, task->traits.cgroup));
		/* If this fails, the next lookup is merely slow. */
		map_put(&stats->by_id, task->traits.cgroup, series);
	}
	series->last_active = stats->model->now;
	return series;
}

void cgroup_stats_note_span(struct cgroup_stats *stats, const struct state_span *span)
{
	if (span->state != STATE_RUNNABLE || span->task->kind != TASK_THREAD)
		return;

	struct cgroup_series *series = series_of(stats, span->task);
	uint64_t ns = span->end - span->start;
	size_t bucket = 0;

	while (bucket < LATENCY_BUCKETS && ns > latency_bounds[bucket])
		bucket++;
	series->waits[bucket]++;
	series->wait_ns += ns;
	if (series == stats->series && span->task->traits.cgroup)
		ledger_add(&stats->model->ledger, LEFT_OUT_CGROUP_WAITS, 1);
}

void cgroup_stats_note_event(struct cgroup_stats *stats, const struct event *event, const struct task *task)
{
	if (event->kind == EVENT_THROTTLED && task->kind == TASK_THREAD)
		series_of(stats, task)->throttled_ns += event->throttled.ns;
}

void cgroup_stats_expire(struct cgroup_stats *stats)
{
	size_t before = stats->count;

	for (size_t i = stats->count; --i;)
		if (stats->series[i].last_active + SERIES_LIFETIME < stats->model->now)
			stats->series[i] = stats->series[--stats->count];
	if (stats->count < before || stats->removals != stats->model->strings.removals)
		map_release(&stats->by_id, NULL);
	stats->removals = stats->model->strings.removals;
}

void cgroup_stats_release(struct cgroup_stats *stats)
{
	map_release(&stats->by_id, NULL);
	free(stats->series);
}
