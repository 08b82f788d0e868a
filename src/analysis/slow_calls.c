#include "analysis/slow_calls.h"

#include "analysis/engine.h"
#include "base/map_sums.h"
#include "profile/histogram.h"

enum {
	PARKED_LIMIT = 1 << 14
};

struct bucket {
	struct call_sample sums;
	struct map waits; /* From an account to its time. */
};

static void forget_details(struct call_account *call)
{
	if (call->begin)
		app_event_release(MOVE(call->begin));
	if (call->end)
		app_event_release(MOVE(call->end));
	map_release(&call->samples, NULL);
}

static void free_call(void *call)
{
	if (call)
		forget_details(call);
	free(call);
}

void slow_calls_begin(struct waits *waits, struct wait_thread *thread, const struct app_event *app)
{
	struct slow_calls *calls = &waits->slow_calls;
	struct model *model = waits->scope->model;
	const struct section *section = thread->row.task->section;
	uint64_t start = section->start - section->earlier_ns;
	struct call_account *call = map_get_or_add(&calls->open, (uintptr_t)thread, sizeof(*call));
	SCOPED(free)
	struct call_account *earlier = section->earlier_ns ? map_get(&calls->parked, start) : NULL;

	if (earlier)
		map_remove(&calls->parked, start);
	ledger_add(&model->ledger, LEFT_OUT_CALL_CAUSES,
		   section->earlier_ns && !earlier && calls->has_forgotten);
	model->out_of_memory |= !call;
	if (!call)
		return;
	forget_details(call);
	*call = earlier ? *earlier : (struct call_account){ .start = start };
	call->run_counted = model->now;
	call->begin = app_event_copy(app);
}

/* Stolen time is known only when a slice ends, so here it counts as running. */
void slow_calls_note_run(struct waits *waits, const struct wait_thread *thread, uint64_t from, uint64_t to)
{
	struct call_account *call = map_get(&waits->slow_calls.open, (uintptr_t)thread);

	if (!call || to <= MAX(from, call->run_counted))
		return;
	from = MAX(from, call->run_counted);

	struct detours taken = activities_detours(&waits->activities, thread->row.task->cpu, from, to);

	call->breakdown[CAUSE_IRQ] += taken.irq_ns;
	call->breakdown[CAUSE_MEMORY] += taken.memory_ns;
	call->breakdown[CAUSE_RUNNING] += to - from - taken.irq_ns - taken.memory_ns;
	call->run_counted = to;
}

void slow_calls_note_wait(struct waits *waits, const struct wait_thread *thread, uint32_t account,
			  uint64_t ns)
{
	struct call_account *call = map_get(&waits->slow_calls.open, (uintptr_t)thread);
	const struct account_key *key = &account_at(&waits->accounts, account)->key;

	if (!call || key->flags & ACCOUNT_ON_CPU)
		return;
	call->breakdown[key->cause] += ns;
	for (struct map_sum *wait = call->waits; wait < call->waits + CALL_WAITS; wait++) {
		if (!wait->key || wait->key == account) {
			*wait = (struct map_sum){ account, wait->amount + ns };
			return;
		}
	}
}

void slow_calls_note_sample(struct waits *waits, const struct wait_thread *thread,
			    const struct profile_stack *stack)
{
	struct call_account *call = map_get(&waits->slow_calls.open, (uintptr_t)thread);

	if (call)
		waits->scope->model->out_of_memory |= !map_add_to_sum(&call->samples, (uintptr_t)stack, 1);
}

static void park(struct waits *waits, const struct wait_thread *thread, struct call_account *call)
{
	struct slow_calls *calls = &waits->slow_calls;

	/* Most of them will never go on. The time before is unknown for any that does. */
	if (calls->parked.count == PARKED_LIMIT) {
		map_release(&calls->parked, free);
		calls->has_forgotten = true;
	}
	forget_details(call);
	map_remove(&calls->open, (uintptr_t)thread);
	free(map_get(&calls->parked, call->start));
	if (!map_put(&calls->parked, call->start, call)) {
		waits->scope->model->out_of_memory = true;
		free(call);
	}
}

static void add_to_bucket(struct waits *waits, const struct call_account *call)
{
	struct bucket *bucket =
		map_get_or_add(&waits->slow_calls.buckets, histogram_bucket(call->ns), sizeof(*bucket));

	waits->scope->model->out_of_memory |= !bucket;
	if (!bucket)
		return;
	waits->slow_calls.count++;
	bucket->sums.count++;
	bucket->sums.ns += call->ns;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		bucket->sums.breakdown[cause] += call->breakdown[cause];
	for (const struct map_sum *wait = call->waits; wait < call->waits + CALL_WAITS && wait->key; wait++)
		accounts_add_to(&waits->accounts, &bucket->waits, wait->key, wait->amount);
}

static void offer_as_worst(struct slow_calls *calls, struct call_account *call, const struct app_event *end)
{
	size_t place = WORST_CALLS - 1;

	if (call->ns <= calls->worst[place].ns || !call->begin)
		return;
	forget_details(&calls->worst[place]);
	for (; place && call->ns > calls->worst[place - 1].ns; place--)
		calls->worst[place] = calls->worst[place - 1];
	calls->worst[place] = *call;
	calls->worst[place].end = app_event_copy(end);
	call->begin = NULL;
	call->samples = (struct map){ 0 };
}

void slow_calls_end(struct waits *waits, struct wait_thread *thread, const struct app_event *app)
{
	const struct task *task = thread->row.task;
	struct call_account *call = map_get(&waits->slow_calls.open, (uintptr_t)thread);
	uint64_t now = waits->scope->model->now, known = 0;

	if (!call)
		return;
	if (model_known_state(waits->scope->model, task) == STATE_RUNNING)
		slow_calls_note_run(waits, thread, task->since, now);
	if (app->is_partial) {
		park(waits, thread, call);
		return;
	}
	if (!thread->is_chosen || task->section->is_partial || call->start < waits->scope->window.from ||
	    now > waits->scope->window.to)
		return;
	call->ns = now - call->start;
	call->who = wait_thread_identity(thread);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		known += call->breakdown[cause];
	call->breakdown[CAUSE_UNKNOWN] += call->ns - MIN(known, call->ns);
	add_to_bucket(waits, call);
	offer_as_worst(&waits->slow_calls, call, app);
}

static uint64_t share_of(uint64_t sum, uint64_t part, uint64_t whole)
{
	return (uint64_t)((double)sum * (double)part / (double)whole);
}

/* Adds `count` of the bucket's calls, which are alike, to the means of `total` calls. */
static void add_to_sample(struct call_sample *sample, const struct call_sample *sums, uint64_t count,
			  uint64_t total)
{
	sample->count += count;
	sample->ns += share_of(sums->ns, count, sums->count) / total;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sample->breakdown[cause] += share_of(sums->breakdown[cause], count, sums->count) / total;
}

/* Threads of several kinds have an account each for one and the same wait. */
static uint32_t find_main_wait(struct accounts *accounts, const struct map *waits, enum cause cause,
			       uint64_t whole)
{
	struct map alike = { 0 };
	struct map_sum wait;
	uint32_t found = 0;

	FOR_EACH_SUM(waits, wait) {
		const struct account_key *key = &account_at(accounts, (uint32_t)wait.key)->key;
		uint64_t likeness = (uint64_t)key->object << 32 | key->call;

		if (key->cause != cause || found)
			continue;
		accounts_add_to(accounts, &alike, likeness, wait.amount);
		if ((uintptr_t)map_get(&alike, likeness) > whole / 2)
			found = (uint32_t)wait.key;
	}
	map_release(&alike, NULL);
	return found;
}

static void find_difference(struct slow_calls *calls, struct accounts *accounts, const struct map *waits)
{
	uint64_t lost[CAUSE_COUNT];

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		lost[cause] = calls->slowest.breakdown[cause] -
			      MIN(calls->median.breakdown[cause], calls->slowest.breakdown[cause]);
	calls->cause = cause_largest(lost);
	calls->account = find_main_wait(accounts, waits, calls->cause,
					calls->slowest.breakdown[calls->cause] * calls->slowest.count);
}

void slow_calls_finish(struct slow_calls *calls, struct accounts *accounts)
{
	uint64_t wanted = howmany(calls->count, 100), slower = 0;
	struct map waits = { 0 };
	struct map_sum wait;

	for (uint32_t number = histogram_bucket(UINT64_MAX) + 1; calls->count && number--;) {
		const struct bucket *bucket = map_get(&calls->buckets, number);
		uint64_t taken = bucket ? MIN(bucket->sums.count, wanted - calls->slowest.count) : 0;

		if (taken) {
			add_to_sample(&calls->slowest, &bucket->sums, taken, wanted);
			FOR_EACH_SUM(&bucket->waits, wait)
				accounts_add_to(accounts, &waits, wait.key,
						share_of(wait.amount, taken, bucket->sums.count));
		}
		if (bucket && (slower += bucket->sums.count) > calls->count / 2) {
			add_to_sample(&calls->median, &bucket->sums, bucket->sums.count, bucket->sums.count);
			find_difference(calls, accounts, &waits);
			break;
		}
	}
	map_release(&waits, NULL);
}

static void free_bucket(void *bucket)
{
	map_release(&((struct bucket *)bucket)->waits, NULL);
	free(bucket);
}

void slow_calls_release(struct slow_calls *calls)
{
	map_release(&calls->open, free_call);
	map_release(&calls->parked, free);
	map_release(&calls->buckets, free_bucket);
	for (size_t i = 0; i < WORST_CALLS; i++)
		forget_details(&calls->worst[i]);
}
