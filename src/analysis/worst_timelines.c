#include "analysis/worst_timelines.h"

#include "base/array.h"

enum {
	TIMELINES_KEPT = 128,
	SWEEPS_PER_RING = 4,
	/* One long wait is listed as a stall, and so ranks with a sum that is this much larger. */
	STALL_WEIGHT = 8
};

/* The accounts that will be one finding: they differ only in which threads of one name they have. */
struct candidate {
	uint64_t ns;
	uint64_t worst_ns;
	uint32_t worst_account;
};

static void free_timeline(void *timeline)
{
	wait_timeline_free(timeline);
}

static bool may_be_finding(const struct account *account)
{
	return account->ns &&
	       ((account->key.verdict != VERDICT_IDLE && account->key.verdict != VERDICT_GUESSED_IDLE) ||
		account->needed_ns > account->ns / 2);
}

static uint64_t candidate_key(const struct accounts *accounts, struct account_key key)
{
	const struct kind_key *kind = &kind_at(accounts, key.kind)->key;
	uint64_t words[(sizeof(key) + COMM_SIZE) / sizeof(uint64_t)], hash = 0;

	key.kind = kind->cgroup;
	key.run_bucket = 0;
	memcpy(mempcpy(words, &key, sizeof(key)), &kind->comm, COMM_SIZE);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		hash = map_mix(hash ^ words[i]);
	return hash;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	uint64_t weight_a = MAX(a->ns / STALL_WEIGHT, a->worst_ns),
		 weight_b = MAX(b->ns / STALL_WEIGHT, b->worst_ns);

	return weight_a != weight_b ? COMPARE(weight_b, weight_a)
				    : COMPARE(a->worst_account, b->worst_account);
}

/* `candidates` is zeroed, and has room for every account. Returns how many there are, the likeliest first. */
static size_t rank_candidates(const struct accounts *accounts, struct candidate *candidates)
{
	struct map by_key = { 0 };
	size_t count = 0;

	for (uint32_t id = 1; id < accounts->count; id++) {
		const struct account *account = account_at(accounts, id);

		if (!may_be_finding(account))
			continue;

		uint64_t key = candidate_key(accounts, account->key);
		struct candidate *candidate = map_get(&by_key, key);

		if (!candidate)
			accounts->model->out_of_memory |=
				!map_put(&by_key, key, candidate = &candidates[count++]);
		candidate->ns += account->ns;
		if (account->worst.ns > candidate->worst_ns)
			*candidate = (struct candidate){ candidate->ns, account->worst.ns, id };
	}
	map_release(&by_key, NULL);
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	return count;
}

/* Takes an account's timeline out of the map. Returns NULL if the account has had a worse wait since. */
static struct wait_timeline *take_current(struct worst_timelines *timelines, uint32_t id)
{
	struct wait_timeline *timeline = map_get(&timelines->by_account, id);

	if (!timeline || timeline->wait.from != account_at(&timelines->waits->accounts, id)->worst.start)
		return NULL;
	map_remove(&timelines->by_account, id);
	return timeline;
}

/* Returns the timeline, or NULL when out of memory. */
static struct wait_timeline *keep(struct model *model, struct map *kept, uint32_t id,
				  struct wait_timeline *timeline)
{
	if (!timeline || map_put(kept, id, timeline))
		return timeline;
	model->out_of_memory = true;
	wait_timeline_free(timeline);
	return NULL;
}

/* A wait that began since the last sweep is left for the next, by when what followed it is known too. */
static void sweep(struct worst_timelines *timelines)
{
	const struct waits *waits = timelines->waits;
	struct model *model = waits->scope->model;
	SCOPED(free) struct candidate *candidates = calloc(waits->accounts.count, sizeof(*candidates));
	size_t count = candidates ? rank_candidates(&waits->accounts, candidates) : 0;
	struct thread_index index = { 0 };
	struct map kept = { 0 };

	model->out_of_memory |= !candidates;
	for (size_t i = 0; i < MIN(count, TIMELINES_KEPT); i++) {
		uint32_t id = candidates[i].worst_account;
		struct wait_timeline *timeline = take_current(timelines, id);

		if (!timeline && account_at(&waits->accounts, id)->worst.start < timelines->swept_time) {
			if (!index.items)
				thread_index_make(&index, waits);
			timeline = wait_timeline_of_worst(waits, &index, id);
		}
		keep(model, &kept, id, timeline);
	}
	thread_index_release(&index);
	map_release(&timelines->by_account, free_timeline);
	timelines->by_account = kept;
	timelines->swept_time = model->now;
	timelines->swept_spans = waits->spans.count;
	for (size_t cpu = 0; cpu < MIN(model->cpu_capacity, TRACE_MAX_CPUS); cpu++)
		timelines->swept_slices[cpu] = model->cpus[cpu] ? model->cpus[cpu]->slices.count : 0;
}

static void on_switch(void *context, const struct event *event, struct task *task)
{
	struct worst_timelines *timelines = context;
	const struct waits *waits = timelines->waits;
	const struct cpu_state *cpu = waits->scope->model->cpus[event->cpu];
	uint64_t spans = waits->spans.count - timelines->swept_spans;
	uint64_t slices = cpu->slices.count - timelines->swept_slices[event->cpu % TRACE_MAX_CPUS];

	/* One busy CPU soon fills its slices, and is heeded only if the spans since then pay for a sweep. */
	if (spans > waits->spans.mask / SWEEPS_PER_RING ||
	    (slices > cpu->slices.mask / SWEEPS_PER_RING &&
	     spans > waits->accounts.count + waits->threads.count))
		sweep(timelines);
}

void worst_timelines_begin(struct worst_timelines *timelines, struct waits *waits)
{
	timelines->waits = waits;
	if (!waits->scope->model->out_of_memory)
		model_observe(waits->scope->model,
			      &(struct observer){ .context = timelines, .on_switch = on_switch });
}

void worst_timelines_stop(struct worst_timelines *timelines)
{
	thread_index_make(&timelines->last_index, timelines->waits);
}

const struct wait_timeline *worst_timelines_get(struct worst_timelines *timelines, uint32_t account)
{
	struct wait_timeline *timeline = take_current(timelines, account);

	if (!timeline) {
		wait_timeline_free(map_get(&timelines->by_account, account));
		map_remove(&timelines->by_account, account);
		timeline = wait_timeline_of_worst(timelines->waits, &timelines->last_index, account);
	}
	return keep(timelines->waits->scope->model, &timelines->by_account, account, timeline);
}

void worst_timelines_release(struct worst_timelines *timelines)
{
	map_release(&timelines->by_account, free_timeline);
	thread_index_release(&timelines->last_index);
}
