#include "daemon/cgroup_stats.h"

#include "base/clock.h"
#include "base/macros.h"
#include "base/siphash.h"
#include "base/text.h"

#define SERIES_LIFETIME (600 * NS_PER_S)
/* A cgroup takes another's place only once it has lasted this long. */
#define PROBATION (5 * NS_PER_S)

struct waiting_cgroup {
	uint64_t key;
	uint64_t since;
	uint32_t path; /* An id in the model's string pool. Only a sweep sets it, if a thread is in the
			  cgroup. */
};

const uint64_t latency_bounds[LATENCY_BUCKETS] = {
	10 * NS_PER_US, 30 * NS_PER_US, 100 * NS_PER_US, 300 * NS_PER_US, NS_PER_MS,
	3 * NS_PER_MS,	10 * NS_PER_MS, 30 * NS_PER_MS,	 100 * NS_PER_MS, 300 * NS_PER_MS,
	NS_PER_S,	3 * NS_PER_S,	10 * NS_PER_S,
};

bool cgroup_stats_init(struct cgroup_stats *stats, struct model *model, size_t limit)
{
	struct cgroup_figures *figures = &stats->figures;

	*stats = (struct cgroup_stats){ .model = model, .figures.count = 1, .limit = limit };
	figures->series = calloc(limit + 1, sizeof(*figures->series));
	figures->pairs = calloc(PAIRS_PER_CGROUP * limit + 1, sizeof(*figures->pairs));
	if (figures->series)
		snprintf(figures->series->label, CGROUP_LABEL_SIZE, "other");
	return figures->series && figures->pairs;
}

static uint64_t key_of(const char *path)
{
	return siphash((const uint64_t[2]){ 0 }, path, strlen(path));
}

static struct cgroup_series *find(const struct cgroup_figures *figures, uint64_t key)
{
	for (size_t i = 1; i < figures->count; i++)
		if (figures->series[i].key == key)
			return &figures->series[i];
	return NULL;
}

static struct cgroup_series *add(struct cgroup_stats *stats, const char *path, uint64_t key)
{
	struct cgroup_figures *figures = &stats->figures;
	struct cgroup_series fresh = { .key = key,
				       .last_active = stats->model->now,
				       .last_populated = stats->model->now };
	char escaped[2 * CGROUP_LABEL_SIZE];

	/* A label that was cut short could be another cgroup's. */
	if (snprintf(fresh.label, sizeof(fresh.label), "%s", text_escape(path, escaped, sizeof(escaped))) >=
	    CGROUP_LABEL_SIZE)
		return figures->series;
	if (figures->count <= stats->limit) {
		figures->series[figures->count] = fresh;
		return &figures->series[figures->count++];
	}

	struct waiting_cgroup *waiting = map_get_or_add(&stats->waiting, key, sizeof(*waiting));

	if (waiting && !waiting->key)
		*waiting = (struct waiting_cgroup){ key, stats->model->now, 0 };
	return figures->series;
}

struct cgroup_series *cgroup_stats_series(struct cgroup_stats *stats, const char *path)
{
	if (!path)
		return stats->figures.series;

	uint64_t key = key_of(path);
	struct cgroup_series *series = find(&stats->figures, key);

	series = series ? series : add(stats, path, key);
	series->last_active = stats->model->now;
	return series;
}

static struct cgroup_series *series_of(struct cgroup_stats *stats, const struct task *task)
{
	struct cgroup_series *series = map_get(&stats->by_id, task->traits.cgroup);

	if (UNLIKELY(!series)) {
		series = cgroup_stats_series(stats,
					     string_pool_get(&stats->model->strings, task->traits.cgroup));
		/* If this fails, the next lookup is merely slow. */
		map_put(&stats->by_id, task->traits.cgroup, series);
	}
	series->last_active = stats->model->now;
	return series;
}

void cgroup_stats_note_span(struct cgroup_stats *stats, const struct state_span *span)
{
	if ((span->state != STATE_RUNNABLE && span->state != STATE_RUNNING) ||
	    span->task->kind != TASK_THREAD)
		return;

	struct cgroup_series *series = series_of(stats, span->task);
	uint64_t ns = span->end - span->start;
	size_t bucket = 0;

	if (span->state == STATE_RUNNING) {
		series->cpu_ns += ns;
		return;
	}
	while (bucket < LATENCY_BUCKETS && ns > latency_bounds[bucket])
		bucket++;
	series->waits[bucket]++;
	series->wait_ns += ns;
	if (series == stats->figures.series && span->task->traits.cgroup)
		ledger_add(&stats->model->ledger, LEFT_OUT_CGROUP_WAITS, 1);
}

void cgroup_stats_note_event(struct cgroup_stats *stats, const struct event *event, const struct task *task)
{
	if (event->kind == EVENT_THROTTLED && task->kind == TASK_THREAD)
		series_of(stats, task)->throttled_ns += event->throttled.ns;
}

void cgroup_stats_check_ids(struct cgroup_stats *stats)
{
	if (stats->removals != stats->model->strings.removals)
		map_release(&stats->by_id, NULL);
	stats->removals = stats->model->strings.removals;
}

/* The last series takes the place of the one that goes. */
static void remove_series(struct cgroup_figures *figures, uint32_t index)
{
	uint32_t last = (uint32_t)--figures->count;

	figures->series[index] = figures->series[last];
	for (size_t i = figures->pair_count; i--;) {
		struct cgroup_pair *pair = &figures->pairs[i];

		if (pair->victim == index || pair->culprit == index) {
			*pair = figures->pairs[--figures->pair_count];
			continue;
		}
		pair->victim = pair->victim == last ? index : pair->victim;
		pair->culprit = pair->culprit == last ? index : pair->culprit;
	}
}

static void note_populated(struct cgroup_stats *stats, uint64_t now)
{
	struct map seen = { 0 };
	struct task *task;

	MAP_FOR_EACH(&stats->model->tasks.by_tid, task) {
		const char *path = string_pool_get(&stats->model->strings, task->traits.cgroup);

		if (!path || task->exited || map_get(&seen, task->traits.cgroup))
			continue;
		map_put(&seen, task->traits.cgroup, task);

		uint64_t key = key_of(path);
		struct cgroup_series *series = find(&stats->figures, key);
		struct waiting_cgroup *waiting = map_get(&stats->waiting, key);

		if (series)
			series->last_populated = now;
		else if (waiting)
			waiting->path = task->traits.cgroup;
	}
	map_release(&seen, NULL);
}

/* Removes the series whose cgroup has been empty for longest. Returns false if all have threads. */
static bool make_place(struct cgroup_stats *stats, uint64_t now)
{
	struct cgroup_figures *figures = &stats->figures;
	uint32_t oldest = 0;

	if (figures->count <= stats->limit)
		return true;
	for (uint32_t i = 1; i < figures->count; i++) {
		const struct cgroup_series *series = &figures->series[i];

		/* A service that runs one short process after another can be empty at each sweep. */
		if (MAX(series->last_populated, series->last_active) + PROBATION <= now &&
		    (!oldest || series->last_populated < figures->series[oldest].last_populated))
			oldest = i;
	}
	if (oldest)
		remove_series(figures, oldest);
	return oldest;
}

/* Those that have waited longest come first, since a map keeps the order of addition. */
static void admit_waiting(struct cgroup_stats *stats, uint64_t now)
{
	struct map before = stats->waiting;
	struct waiting_cgroup *waiting;
	bool may_have_place = true;

	stats->waiting = (struct map){ 0 };
	MAP_FOR_EACH(&before, waiting) {
		uint32_t path = waiting->path;

		waiting->path = 0;
		if (path && may_have_place && waiting->since + PROBATION <= now &&
		    (may_have_place = make_place(stats, now)))
			add(stats, string_pool_get(&stats->model->strings, path), waiting->key);
		else if (path && map_put(&stats->waiting, waiting->key, waiting))
			continue;
		free(waiting);
	}
	map_release(&before, NULL);
}

void cgroup_stats_sweep(struct cgroup_stats *stats, uint64_t now)
{
	struct cgroup_figures *figures = &stats->figures;

	for (uint32_t i = (uint32_t)figures->count; --i;)
		if (figures->series[i].last_active + SERIES_LIFETIME < now)
			remove_series(figures, i);
	for (size_t i = figures->pair_count; i--;)
		if (figures->pairs[i].last_active + SERIES_LIFETIME < now)
			figures->pairs[i] = figures->pairs[--figures->pair_count];
	note_populated(stats, now);
	admit_waiting(stats, now);
	map_release(&stats->by_id, NULL);
}

void cgroup_stats_release(struct cgroup_stats *stats)
{
	map_release(&stats->by_id, NULL);
	map_release(&stats->waiting, free);
	cgroup_figures_release(&stats->figures);
}

bool cgroup_figures_copy(struct cgroup_figures *to, const struct cgroup_figures *from,
			 const struct cgroup_aliases *aliases)
{
	SCOPED(free) struct cgroup_series *series = malloc(from->count * sizeof(*series));
	SCOPED(free) struct cgroup_pair *pairs = malloc((from->pair_count + 1) * sizeof(*pairs));

	if (!series || !pairs)
		return false;
	memcpy(series, from->series, from->count * sizeof(*series));
	memcpy(pairs, from->pairs, from->pair_count * sizeof(*pairs));
	free(to->series);
	free(to->pairs);
	*to = (struct cgroup_figures){ MOVE(series), from->count, MOVE(pairs), from->pair_count,
				       to->aliases };
	if (to->aliases.last_serial != aliases->last_serial) {
		cgroup_aliases_release(&to->aliases);
		cgroup_aliases_copy(&to->aliases, aliases);
		to->aliases.last_serial = aliases->last_serial;
	}
	return true;
}

void cgroup_figures_release(struct cgroup_figures *figures)
{
	free(figures->series);
	free(figures->pairs);
	cgroup_aliases_release(&figures->aliases);
}
