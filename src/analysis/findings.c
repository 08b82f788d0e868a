#include "analysis/findings.h"

#include "analysis/holder_samples.h"
#include "analysis/runs.h"
#include "analysis/sleep_causes.h"
#include "base/text.h"

enum {
	/* A wait or a run is a stall if it has this many more bits than the thread's usual run. */
	STALL_BITS = 5,
	/* A worker's run must also have this many more than the runs in which it does most of its work. */
	WORK_BITS = 3,
	RUNS_OF_A_LOOP = 10,
	RUNS_OF_ANY_THREAD = 100,
	/* Waits that are all short are a finding only if they sum to this part of the window. */
	LEAST_PART = 50
};

struct merger {
	struct waits *waits;
	struct accounts *accounts;
	struct map counted;
	struct map disk_stacks; /* From the user frames of waits for a disk to their longest stack. */
	const enum grouping *culprit_grouping;
};

/* Returns whether the owner has not met that kind before. */
static bool is_new_kind(struct merger *merger, uint64_t owner, uint32_t kind)
{
	uint64_t key = map_mix(owner) ^ kind;

	if (map_get(&merger->counted, key))
		return false;
	merger->accounts->model->out_of_memory |= !map_put(&merger->counted, key, merger);
	return true;
}

static void add_party(struct merger *merger, struct party *party, uint64_t owner, uint32_t id,
		      bool is_occupant)
{
	const struct thread_kind *kind = kind_at(merger->accounts, id);

	if (!id || !is_new_kind(merger, owner, id))
		return;
	party->group =
		kind_at(merger->accounts, accounts_group(merger->accounts, id, merger->culprit_grouping));
	party_add(party, kind, is_occupant ? kind->occupants : kind->threads,
		  is_occupant ? kind->first_occupant : kind->first.tid);
}

/* A thread's time can come in several parts, so its sum can fall short. */
static void note_main_thread(struct main_thread *main, const struct thread_kind *kind, uint64_t ns)
{
	if (kind->key.tid && kind->key.tid == main->tid)
		main->ns += ns;
	else if (kind->key.tid && ns > main->ns)
		*main = (struct main_thread){ kind->key.tid, ns };
}

/* Returns 0 unless the account is of a call of user code that waited for a disk. */
static uint64_t disk_call_of(const struct merger *merger, const struct account_key *key)
{
	const struct profile *profile = &merger->waits->stack_log.profile;
	uint64_t hash = 0;

	if (key->cause != CAUSE_IO || !key->stack)
		return 0;
	for (size_t i = 0; i < key->stack->depth; i++)
		if (profile_is_user_code(profile, profile_frame(profile, key->stack, i)))
			hash = map_mix(hash ^ key->stack->frames[i] ^ (uint64_t)key->stack->label << 32);
	return hash;
}

/* One fsync sleeps in several places of the kernel, and the text would show the same finding for each. */
static void choose_disk_stacks(struct merger *merger)
{
	for (uint32_t id = 1; id < merger->accounts->count; id++) {
		const struct account_key *key = &account_at(merger->accounts, id)->key;
		uint64_t call = disk_call_of(merger, key);
		const struct profile_stack *longest = call ? map_get(&merger->disk_stacks, call) : NULL;

		if (call && (!longest || key->stack->ns > longest->ns))
			merger->accounts->model->out_of_memory |=
				!map_put(&merger->disk_stacks, call, (void *)(uintptr_t)key->stack);
	}
}

static const struct profile_stack *merged_stack(const struct merger *merger, const struct account_key *key)
{
	uint64_t call = disk_call_of(merger, key);

	return call ? map_get(&merger->disk_stacks, call) : key->stack;
}

/* `places` leads from a merged account to one more than its index. Returns NULL when out of memory. */
static struct culprit_sum *merge_culprit(struct merger *merger, struct culprit_sums *sums, struct map *places,
					 struct account_key key, uint64_t ns)
{
	struct accounts *accounts = merger->accounts;
	struct account_key merged = key;

	merged.kind = accounts_group(accounts, key.kind, merger->culprit_grouping);
	merged.behind = accounts_group(accounts, key.behind, merger->culprit_grouping);
	merged.stack = merged_stack(merger, &key);
	merged.verdict = 0;
	merged.flags &= (uint16_t)~ACCOUNT_IN_SECTION;

	uint32_t id = accounts_get(accounts, merged);
	uintptr_t number = (uintptr_t)map_get(places, id);

	if (!number && (!ARRAY_RESERVE(sums->items, sums->capacity, sums->count + 1) ||
			!map_put(places, id, (void *)(uintptr_t)(sums->count + 1)))) {
		accounts->model->out_of_memory = true;
		return NULL;
	}

	struct culprit_sum *sum = &sums->items[number ? number - 1 : sums->count++];
	uint64_t owner = map_mix((uintptr_t)sums) + 2 * (uint64_t)id;

	sum->key = merged;
	sum->held_cpu = !key.kind && key.behind;
	sum->ns += ns;
	note_main_thread(&sum->main, kind_at(accounts, sum->held_cpu ? key.behind : key.kind), ns);
	add_party(merger, &sum->who, owner, sum->held_cpu ? key.behind : key.kind, sum->held_cpu);
	add_party(merger, &sum->behind, owner + 1, sum->held_cpu ? 0 : key.behind, true);
	if ((sum->held_cpu || key.cause == CAUSE_RUNNING) && (ns == sum->ns || ns == sum->main.ns))
		sum->sampled = kind_at(accounts, sum->held_cpu ? key.behind : key.kind);
	return sum;
}

static int compare_culprits(const void *left, const void *right)
{
	const struct culprit_sum *a = left, *b = right;

	if (a->ns != b->ns)
		return COMPARE(b->ns, a->ns);
	return a->key.kind != b->key.kind ? COMPARE(a->key.kind, b->key.kind)
					  : COMPARE(a->key.behind, b->key.behind);
}

static void sort_culprits(struct culprit_sums *sums)
{
	if (sums->count)
		qsort(sums->items, sums->count, sizeof(*sums->items), compare_culprits);
}

void findings_sum_occupants(struct waits *waits, const struct map *occupants, struct culprit_sums *out)
{
	struct merger merger = { waits, &waits->accounts, .culprit_grouping = &(enum grouping){ BY_COMM } };
	struct map places = { 0 };
	struct map_sum sum;

	FOR_EACH_SUM(occupants, sum) {
		const struct account_key *key = &account_at(&waits->accounts, (uint32_t)sum.key)->key;
		struct culprit_sum *culprit = merge_culprit(
			&merger, out, &places,
			(struct account_key){ .behind = key->behind, .cause = CAUSE_CONTENTION }, sum.amount);

		if (culprit && (culprit->ns == sum.amount || key->prio < culprit->prio))
			culprit->prio = key->prio;
	}
	sort_culprits(out);
	map_release(&places, NULL);
	map_release(&merger.counted, NULL);
}

static void add_culprits(struct merger *merger, struct finding *finding, const struct account *account)
{
	struct map_sum sum;
	struct culprit_sum *culprit;
	uint64_t bytes = 0;

	FOR_EACH_SUM(&account->culprits, sum) {
		struct account_key key = account_at(merger->accounts, (uint32_t)sum.key)->key;

		if ((culprit = merge_culprit(merger, &finding->culprits, &finding->culprit_places, key,
					     sum.amount)))
			culprit->prio = key.prio;
		if (culprit && culprit->sampled)
			culprit->lock_samples = holder_samples_of(culprit->sampled, &account->key);
	}
	FOR_EACH_SUM(&account->served, sum)
		bytes += sum.amount;
	FOR_EACH_SUM(&account->served, sum) {
		struct account_key key = { .kind = (uint32_t)sum.key,
					   .cause = CAUSE_IO,
					   .device = account->key.device };
		uint64_t ns = (uint64_t)((double)account->ns * (double)sum.amount / (double)MAX(bytes, 1));

		if ((culprit = merge_culprit(merger, &finding->culprits, &finding->culprit_places, key, ns)))
			culprit->bytes += sum.amount;
	}
}

static uint64_t runs_from(const struct thread_kind *kind, uint32_t bucket)
{
	uint64_t count = 0;

	for (; bucket < RUN_BUCKETS; bucket++)
		count += kind->runs[bucket];
	return count;
}

/* Returns the least number of bits in the length of a stall. */
static uint32_t stall_bucket(const struct thread_kind *kind)
{
	uint64_t all = runs_from(kind, 0), shorter = 0;
	uint32_t median = 0;

	while (median < RUN_BUCKETS - 1 && 2 * (shorter += kind->runs[median]) < all)
		median++;
	return MAX(median + STALL_BITS + 1, LEAST_STALL_BUCKET);
}

/* Returns the number of bits in the length of the runs that have the middle of the running time. */
static uint32_t working_bucket(const struct thread_kind *kind)
{
	double all = 0, shorter = 0;
	uint32_t bucket = 0;

	for (uint32_t i = 0; i < RUN_BUCKETS; i++)
		all += (double)kind->runs[i] * (double)(UINT64_C(1) << i);
	while (bucket < RUN_BUCKETS - 1 &&
	       2 * (shorter += (double)kind->runs[bucket] * (double)(UINT64_C(1) << bucket)) < all)
		bucket++;
	return bucket;
}

/* A thread that mostly computes has long runs by nature. */
static bool is_unusual_run(const struct thread_kind *kind, const struct account *account)
{
	uint32_t least = stall_bucket(kind);
	uint64_t all = runs_from(kind, 0), long_ns = 0;

	if (account->key.object)
		return account->key.flags & SLEEP_SERVING;
	for (uint32_t bucket = least; bucket < RUN_BUCKETS; bucket++)
		long_ns += (uint64_t)kind->runs[bucket] << (bucket - 1);
	if (account->key.run_bucket < least)
		return false;
	if (account->key.flags & SLEEP_SERVING)
		return all >= RUNS_OF_A_LOOP;
	/* Handing work over makes many tiny runs, so the median can be far below a usual piece of work. */
	return all >= RUNS_OF_ANY_THREAD && long_ns < kind->running_ns / 3 &&
	       account->key.run_bucket >= working_bucket(kind) + WORK_BITS;
}

uint32_t findings_group_of(struct waits *waits, const struct account_key *key)
{
	/* A signal or the freezer stops all the threads of a process. */
	const enum grouping *usual = key->cause == CAUSE_STOPPED ? &(enum grouping){ BY_PROCESS } : NULL;

	return accounts_group(&waits->accounts, key->kind,
			      waits->options.has_grouping ? &waits->options.grouping : usual);
}

static struct finding *finding_for(struct merger *merger, struct map *by_account, struct account_key key)
{
	const struct waits_options *options = &merger->waits->options;

	key.kind = findings_group_of(merger->waits, &key);
	key.stack = merged_stack(merger, &key);
	if (!(key.flags & ACCOUNT_POOL))
		key.run_bucket = 0;

	struct finding *finding =
		map_get_or_add(by_account, accounts_get(merger->accounts, key), sizeof(*finding));

	if (!finding) {
		merger->accounts->model->out_of_memory = true;
		return NULL;
	}
	finding->key = key;
	finding->who.group = kind_at(merger->accounts, key.kind);
	finding->pool_size = key.run_bucket;
	finding->lacks_short_waits = options->live;
	return finding;
}

static void add_account(struct merger *merger, struct finding *finding, uint32_t id)
{
	const struct account *account = account_at(merger->accounts, id);
	const struct thread_kind *kind = kind_at(merger->accounts, account->key.kind);

	if (is_new_kind(merger, (uintptr_t)finding, kind->id)) {
		party_add(&finding->who, kind, account->threads, account->worst.who.tid);
		finding->who.has_more |= merger->waits->options.live && account->threads > 1;
		finding->loop_polls += kind->loop_polls;
	}
	account_at(merger->accounts, id)->finding = accounts_get(merger->accounts, finding->key);
	finding->has_several_addresses |=
		account->has_several_addresses ||
		(finding->count && account->worst.address != finding->worst.address);
	finding->ns += account->ns;
	note_main_thread(&finding->main, kind, account->ns);
	finding->count += account->count;
	finding->needed_ns += account->needed_ns;
	finding->is_estimate |= account->is_estimate;
	finding->is_parking |= account->is_parking;
	if (account->worst.ns > finding->worst.ns) {
		finding->worst = account->worst;
		finding->worst_account = id;
		finding->is_stall =
			account->key.cause == CAUSE_RUNNING || account->worst.ns >> (stall_bucket(kind) - 1);
	}

	struct map_sum sum;

	FOR_EACH_SUM(&account->culprits, sum) {
		const struct account *culprit = account_at(merger->accounts, (uint32_t)sum.key);
		/* Whoever pauses while clients wait for it can hold a lock that looks like a condition. */
		bool holds_up_others = account->key.cause == CAUSE_CONDITION &&
				       culprit->needed_ns > MAX(culprit->ns, sum.amount) / 2;

		if (account_is_busy(&culprit->key) || holds_up_others)
			finding->busy_ns += sum.amount;
	}
}

static bool is_idle_in_itself(const struct finding *finding)
{
	switch (finding->key.verdict) {
	case VERDICT_NEVER_IDLE:
		return false;
	case VERDICT_IDLE_IF_WAKER:
		return finding->is_parking || finding->busy_ns < finding->ns / 2;
	case VERDICT_IDLE_UNLESS_LOOP:
		return finding->loop_polls < finding->count;
	default:
		return true;
	}
}

bool findings_may_be_back_off(const struct finding *finding)
{
	const struct account_key *key = &finding->key;

	return finding->is_idle && key->cause == CAUSE_TIMER && !key->stack && !key->object &&
	       !(key->flags & (SLEEP_IN_POLL | ACCOUNT_BRIEF)) && finding->count > 1 &&
	       finding->worst.who.tid == finding->worst.who.pid && !finding->worst.who.is_kthread;
}

static bool is_minor(const struct finding *finding, const struct waits *waits, uint64_t duration)
{
	const struct identity *who = &finding->worst.who;

	/* The command that we record has our name until its exec. */
	if (who->generation && who->tid == who->pid && text_starts_with(who->comm.text, "schedscope") &&
	    !waits->scope->comms)
		return true;
	/* Nobody acts on a kernel thread's short wait, unless they have asked about that thread. */
	if (who->is_kthread && !scope_is_filtered(waits->scope) &&
	    finding->worst.ns < 10 * waits->options.long_wait)
		return finding->ns < duration / LEAST_PART;
	/* Every timer is a little late, so that only matters if one was very late. */
	return finding->worst.ns < waits->options.long_wait &&
	       (finding->key.cause == CAUSE_TIMER_LATE || finding->ns < duration / LEAST_PART);
}

static uint64_t weight_of(const struct finding *finding, const struct waits *waits)
{
	/* Every wakeup of an idle CPU takes a moment, so many short ones are the least of a thread's
	 * troubles. */
	if (finding->key.cause == CAUSE_WAKE_FROM_IDLE && finding->worst.ns < waits->options.long_wait)
		return 0;
	/* A full pool can keep as many jobs waiting as it has threads, and more. */
	return finding->ns * MAX(finding->pool_size, 1);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;

	if (a->is_idle != b->is_idle)
		return COMPARE(a->is_idle, b->is_idle);
	if (a->weight != b->weight)
		return COMPARE(b->weight, a->weight);
	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->worst_account, b->worst_account);
}

static void finding_free(struct finding *finding)
{
	free(finding->culprits.items);
	free(finding);
}

/* Makes the culprits sum to the finding, if it has any or should have. */
static void add_unknown_culprit(struct finding *finding, struct model *model)
{
	struct culprit_sums *sums = &finding->culprits;
	uint64_t known = 0;

	for (size_t i = 0; i < sums->count; i++)
		known += sums->items[i].ns;
	if (known >= finding->ns ||
	    (sums->count ? sums->items->bytes : finding->key.cause != CAUSE_TIMER_LATE))
		return;
	/* Handlers that are no threads have no account of their own. */
	if (ARRAY_RESERVE(sums->items, sums->capacity, sums->count + 1))
		sums->items[sums->count++] =
			(struct culprit_sum){ .key.cause = finding->key.cause == CAUSE_IRQ ? CAUSE_IRQ
											   : CAUSE_UNKNOWN,
					      .ns = finding->ns - known };
	else
		model->out_of_memory = true;
}

static void judge(struct findings *findings, struct waits *waits, struct finding *finding, uint64_t duration)
{
	bool is_small = is_minor(finding, waits, duration);

	map_release(&finding->culprit_places, NULL);
	finding->is_needed = is_idle_in_itself(finding) && finding->needed_ns > finding->ns / 2 &&
			     !finding->worst.who.is_kthread;
	finding->is_idle = is_idle_in_itself(finding) && !finding->is_needed;
	if (findings->on_judged)
		findings->on_judged(findings->context, finding);
	account_at(&waits->accounts, accounts_get(&waits->accounts, finding->key))->is_idle =
		finding->is_idle;
	if (finding->is_idle)
		findings->idle_ns[finding->key.cause] += finding->ns;
	if (finding->is_idle && finding->key.verdict == VERDICT_GUESSED_IDLE &&
	    (finding->key.cause == CAUSE_CONDITION ||
	     (finding->key.cause == CAUSE_THREAD && !(finding->key.flags & ACCOUNT_BRIEF))))
		findings->guessed_idle_ns += finding->ns;
	if (is_small || !ARRAY_RESERVE(findings->items, findings->capacity, findings->count + 1)) {
		waits->scope->model->out_of_memory |= !is_small;
		findings->minor_ns += finding->is_idle ? 0 : finding->ns;
		finding_free(finding);
		return;
	}
	add_unknown_culprit(finding, waits->scope->model);
	sort_culprits(&finding->culprits);
	finding->weight = weight_of(finding, waits);
	findings->items[findings->count++] = finding;
	findings->busy_count += !finding->is_idle;
	for (const struct stall *stall = waits->examples.items;
	     !finding->example && stall < waits->examples.items + waits->examples.count; stall++)
		if (stall->account == finding->worst_account && stall->start <= finding->worst.start &&
		    finding->worst.start < stall->start + stall->duration)
			finding->example = stall;
}

static void sum_everyone(struct findings *findings, struct waits *waits)
{
	struct party *everyone = &findings->everyone;

	for (size_t i = 0; i < waits->threads.count; i++) {
		const struct wait_thread *thread = (const struct wait_thread *)waits->threads.rows[i];

		if (!thread->kind || !thread->is_chosen)
			continue;

		const struct thread_kind *group =
			kind_at(&waits->accounts, accounts_group(&waits->accounts, thread->kind->id,
								 &(enum grouping){ BY_COMM }));

		everyone->group = !everyone->kinds || everyone->group == group ? group : NULL;
		party_add(everyone, thread->kind, 1, thread->row.who.tid);
	}
}

void findings_make(struct findings *findings, struct waits *waits, uint64_t duration)
{
	const struct waits_options *options = &waits->options;
	struct merger merger = { waits, &waits->accounts,
				 .culprit_grouping = options->has_grouping ? &options->grouping : NULL };
	struct map by_account = { 0 };
	struct finding *finding;
	uint32_t count = (uint32_t)waits->accounts.count;

	choose_disk_stacks(&merger);
	for (uint32_t id = 1; id < count; id++) {
		const struct account *account = account_at(&waits->accounts, id);
		bool is_run = account->key.cause == CAUSE_RUNNING && !(account->key.flags & ACCOUNT_POOL);

		if (!account->ns ||
		    (is_run && !is_unusual_run(kind_at(&waits->accounts, account->key.kind), account)))
			continue;
		if ((finding = finding_for(&merger, &by_account, account->key)))
			add_account(&merger, finding, id);
	}
	/* Most findings are minor, and merging their culprits would be most of the work. */
	for (uint32_t id = 1; id < count; id++) {
		const struct account *account = account_at(&waits->accounts, id);

		if (account->finding && (finding = map_get(&by_account, account->finding)) &&
		    (findings->on_judged || !is_minor(finding, waits, duration)))
			add_culprits(&merger, finding, account);
	}
	MAP_FOR_EACH(&by_account, finding)
		judge(findings, waits, finding, duration);
	if (findings->count)
		qsort(findings->items, findings->count, sizeof(struct finding *), compare_findings);
	sum_everyone(findings, waits);
	map_release(&by_account, NULL);
	map_release(&merger.disk_stacks, NULL);
	map_release(&merger.counted, NULL);
}

void findings_release(struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		finding_free(findings->items[i]);
	free(findings->items);
}
