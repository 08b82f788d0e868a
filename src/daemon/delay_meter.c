#include "daemon/delay_meter.h"

#include "base/clock.h"

/* Most sleeps are shorter, and idle. Judging them all would double the daemon's cost. */
#define SHORTEST_SLEEP (10 * NS_PER_MS)
#define SHORTEST_INTERVAL (2 * NS_PER_S)
/* The end of an interval visits every task. This keeps that to about a thousandth of a CPU. */
#define INTERVAL_PER_TASK (500 * NS_PER_US)

enum {
	/* Each new pair is a new series for Prometheus, so only this many replace others in an interval. */
	EVICTIONS_PER_INTERVAL = 2,
	FADING_DIVISOR = 32
};

void delay_meter_begin(struct delay_meter *meter, uint32_t features)
{
	intervals_begin(
		&meter->intervals, meter->cgroups->model, features,
		(struct intervals_options){ .grouping = BY_CGROUP, .shortest_sleep = SHORTEST_SLEEP });
}

/* Returns NULL if there is no place for a pair with that much time. */
static struct cgroup_pair *pair_for(struct delay_meter *meter, struct cgroup_pair wanted, uint64_t ns)
{
	struct cgroup_figures *figures = &meter->cgroups->figures;
	struct cgroup_pair *end = figures->pairs + figures->pair_count, *least = NULL;

	for (struct cgroup_pair *pair = figures->pairs; pair < end; pair++) {
		if (pair->victim == wanted.victim && pair->culprit == wanted.culprit &&
		    pair->cause == wanted.cause)
			return pair;
		if (!least || pair->recent_ns < least->recent_ns)
			least = pair;
	}
	if (figures->pair_count < PAIRS_PER_CGROUP * meter->cgroups->limit) {
		least = &figures->pairs[figures->pair_count++];
	} else if (least && meter->evictions_left && ns > least->recent_ns) {
		meter->evictions_left--;
	} else {
		return NULL;
	}
	*least = wanted;
	return least;
}

static uint32_t series_of(struct delay_meter *meter, const struct party *party)
{
	const char *path = accounts_text(&meter->interval.sums.accounts, party->group->key.cgroup);

	return (uint32_t)(cgroup_stats_series(meter->cgroups, path) - meter->cgroups->figures.series);
}

/* If the thread that was waited for was itself kept from a CPU, the time goes to whoever held that. */
static void add_culprit(struct delay_meter *meter, struct cgroup_pair wanted,
			const struct culprit_sum *culprit)
{
	const struct party *who = culprit->behind.group ? &culprit->behind : &culprit->who;
	struct cgroup_stats *cgroups = meter->cgroups;

	if (!who->group || !culprit->ns)
		return;
	wanted.culprit = series_of(meter, who);

	struct cgroup_pair *pair = pair_for(meter, wanted, culprit->ns);

	if (!pair) {
		cgroups->figures.series[wanted.victim].unpaired_ns += culprit->ns;
		ledger_add(&cgroups->model->ledger, LEFT_OUT_CGROUP_PAIRS, 1);
		return;
	}
	pair->ns += culprit->ns;
	pair->recent_ns += culprit->ns;
	pair->last_active = cgroups->model->now;
}

/* Findings come largest first, so they get the free places. */
static void add_findings(struct delay_meter *meter)
{
	const struct findings *findings = &meter->interval.findings;
	struct cgroup_stats *cgroups = meter->cgroups;

	for (size_t i = 0; i < findings->busy_count; i++) {
		const struct finding *finding = findings->items[i];
		struct cgroup_pair wanted = { .cause = (enum cause)finding->key.cause };

		if (wanted.cause == CAUSE_RUNNING || finding->pool_size || !finding->who.group)
			continue;
		wanted.victim = series_of(meter, &finding->who);
		cgroups->figures.series[wanted.victim].delay_ns[wanted.cause] += finding->ns;
		if (!wanted.victim && finding->who.group->key.cgroup)
			ledger_add(&cgroups->model->ledger, LEFT_OUT_CGROUP_DELAYS, finding->count);
		for (size_t j = 0; j < finding->culprits.count; j++)
			add_culprit(meter, wanted, &finding->culprits.items[j]);
	}
}

/* A hang has no wakeup to give its facts, and without them it would pass for idleness. */
static void ask_about_sleepers(struct delay_meter *meter, uint64_t now)
{
	struct task *task;

	MAP_FOR_EACH(&meter->cgroups->model->tasks.by_tid, task)
		if (task->since + SHORTEST_INTERVAL / 2 < now && facts_budget_lacks(meter->facts, task) &&
		    (task->state == STATE_BLOCKED || !task->traits.is_kthread))
			facts_budget_ask(meter->facts, task, FACTS_ROUTINE, now);
	facts_budget_serve(meter->facts, now);
}

static void end_interval(struct delay_meter *meter, uint64_t now)
{
	struct cgroup_figures *figures = &meter->cgroups->figures;

	if (meter->facts)
		ask_about_sleepers(meter, now);
	intervals_take(&meter->intervals, now, &meter->interval);
	cgroup_stats_sweep(meter->cgroups, now);
	for (size_t i = 0; i < figures->pair_count; i++)
		figures->pairs[i].recent_ns -= figures->pairs[i].recent_ns / FADING_DIVISOR;
	meter->evictions_left = EVICTIONS_PER_INTERVAL;
	add_findings(meter);
	ledger_add(&meter->cgroups->model->ledger, LEFT_OUT_CGROUP_PAIRS,
		   ledger_get(&meter->interval.sums.own_ledger, LEFT_OUT_CULPRITS));
	interval_release(&meter->interval);
}

void delay_meter_advance(struct delay_meter *meter, uint64_t now)
{
	if (now < meter->due)
		return;
	if (meter->due)
		end_interval(meter, now);
	else
		intervals_start(&meter->intervals, now);
	meter->due =
		now + MAX(SHORTEST_INTERVAL, meter->cgroups->model->tasks.by_tid.count * INTERVAL_PER_TASK);
}

void delay_meter_release(struct delay_meter *meter)
{
	interval_release(&meter->interval);
	intervals_release(&meter->intervals);
}
