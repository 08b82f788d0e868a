#include "analysis/cpu_waits.h"

#include "analysis/cpu_sums.h"
#include "base/clock.h"
#include "base/cpu_list.h"

/* A live capture may take one step for each of these, which is about 0.1% of a CPU. */
#define LIVE_NS_PER_STEP (500 * NS_PER_US)
/* What it has not used is saved up to this. */
#define LIVE_SAVINGS (8 * NS_PER_S)

enum {
	SAMPLES_PER_WAIT = 4,
	SAMPLE_LENGTH = 256, /* In nanoseconds: enough to tell the share of a burst of interrupts. */
	MOST_PARTS = 2 * (WAIT_PATH_MOVES + 2) + 1
};

/* A wait, cut wherever the thread moved or was throttled. */
struct parts {
	struct kept_span items[MOST_PARTS];
	size_t count;
	uint32_t throttled; /* The account of the throttled part. */
	uint16_t cpu;	    /* Where the thread was queued longest. */
};

static uint64_t clamp(uint64_t time, uint64_t from, uint64_t to)
{
	return MIN(MAX(time, from), to);
}

static void add_part(struct parts *parts, struct kept_span part, uint64_t from, uint64_t to)
{
	part.start = from;
	part.end = to;
	if (from < to)
		parts->items[parts->count++] = part;
}

static void add_queued_parts(struct parts *parts, struct kept_span part, const struct wait *wait,
			     uint64_t from, uint64_t to)
{
	const struct wait_path *path = &wait->path;
	uint64_t start = clamp(path->known_from, from, to);

	add_part(parts, part, from, start);
	/* A CPU does not go idle on a thread that it has preempted, unless something holds that back. */
	part.flags |=
		KEPT_QUEUED | (!wait->preempted || path->move_count || path->throttled_end ? KEPT_WAKING : 0);
	for (size_t i = 0; i < path->move_count; i++) {
		uint64_t end = clamp(path->move_times[i], start, to);

		part.cpu = path->moved_from[i];
		add_part(parts, part, start, end);
		start = end;
	}
	part.cpu = wait->cpu;
	add_part(parts, part, start, to);
}

static uint32_t account_of_throttling(struct waits *waits, const struct wait_thread *thread,
				      const struct wait_path *path)
{
	struct account_key key = { .kind = thread->kind->id,
				   .cause = CAUSE_THROTTLED,
				   .object = thread->kind->key.cgroup };

	if (path->limit != THROTTLE_QUOTA)
		key.object = accounts_intern(&waits->accounts, path->limit == THROTTLE_DEADLINE
								       ? "its deadline budget"
								       : "the limit on real-time tasks");
	return accounts_get(&waits->accounts, key);
}

/* A quota shows only once the thread runs again, so until then nobody is blamed for what could be one. */
static void doubt_open_wait(struct parts *parts, const struct state_span *span)
{
	for (struct kept_span *part = parts->items; part < parts->items + parts->count; part++)
		part->flags &= (uint8_t) ~(span->task->clock_seen || span->task->was_throttled ? KEPT_QUEUED
											       : KEPT_WAKING);
}

static void split(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
		  struct parts *parts)
{
	struct wait wait = wait_from_span(waits->scope, span, &thread->path, thread->last_cpu);
	struct kept_span part = { .account = accounts_plain(&waits->accounts, thread->kind, CAUSE_UNKNOWN),
				  .cpu = wait.cpu,
				  .prio = span->task->prio,
				  .state = STATE_RUNNABLE,
				  .flags = thread->sleep.slices ? KEPT_UNSETTLED : 0 };
	/* Whoever ran while the thread was throttled did not keep it waiting. */
	uint64_t throttled_start = clamp(wait.path.throttled_start, wait.start, wait.end);
	uint64_t throttled_end = clamp(wait.path.throttled_end, throttled_start, wait.end), longest = 0;

	parts->count = parts->throttled = 0;
	parts->cpu = wait.cpu;
	if (throttled_start < throttled_end) {
		struct kept_span throttled = part;

		add_queued_parts(parts, part, &wait, wait.start, throttled_start);
		throttled.account = parts->throttled = account_of_throttling(waits, thread, &wait.path);
		add_part(parts, throttled, throttled_start, throttled_end);
	}
	add_queued_parts(parts, part, &wait, parts->throttled ? throttled_end : wait.start, wait.end);
	if (span->unfinished &&
	    (waits->options.in_intervals || (waits->options.live && !waits->options.on_wait)))
		doubt_open_wait(parts, span);
	for (const struct kept_span *each = parts->items;
	     parts->count > 1 && each < parts->items + parts->count; each++) {
		if (each->flags & KEPT_QUEUED && each->end - each->start > longest) {
			longest = each->end - each->start;
			parts->cpu = each->cpu;
		}
	}
}

/* With an account of contention as `payer`, culprits can be left for that to get later. */
static void add_shares(struct waits *waits, const struct parts *parts, uint64_t from, uint64_t to,
		       uint32_t payer)
{
	for (const struct kept_span *part = parts->items; part < parts->items + parts->count; part++) {
		uint64_t start = MAX(part->start, from), end = MIN(part->end, to);

		if (start >= end)
			continue;
		if (part->flags & KEPT_QUEUED && payer)
			cpu_sums_add_deferring(waits, part, start, end, payer);
		else if (part->flags & KEPT_QUEUED)
			cpu_sums_add_queued(waits, part, start, end);
		else
			shares_add(&waits->shares, part->account, end - start);
	}
}

/* Looks at a few moments of the wait, and has them stand for `weight` ns. */
static void add_sampled_shares(struct waits *waits, const struct parts *parts, const struct state_span *span,
			       uint64_t weight)
{
	uint64_t step = (span->end - span->start) / SAMPLES_PER_WAIT;

	for (uint64_t i = 0, time = span->start + step / 2; i < SAMPLES_PER_WAIT; i++, time += step)
		add_shares(waits, parts, time, time + SAMPLE_LENGTH, 0);
	for (size_t i = 0; i < waits->shares.count; i++)
		waits->shares.items[i].ns *= weight / SAMPLES_PER_WAIT / SAMPLE_LENGTH;
}

static const struct account_key *key_of_share(const struct waits *waits, size_t index)
{
	return &account_at(&waits->accounts, waits->shares.items[index].account)->key;
}

/* Returns a bit for each cause that the shares have. Only those places of the breakdown are set. */
static uint32_t sum_causes(const struct waits *waits, uint64_t breakdown[CAUSE_COUNT])
{
	uint32_t causes = 0;

	for (size_t i = 0; i < waits->shares.count; i++) {
		unsigned cause = key_of_share(waits, i)->cause;

		breakdown[cause] = (causes & 1U << cause ? breakdown[cause] : 0) + waits->shares.items[i].ns;
		causes |= 1U << cause;
	}
	return causes;
}

static uint32_t account_of_cause(struct waits *waits, const struct wait_thread *thread,
				 const struct parts *parts, enum cause cause)
{
	return cause == CAUSE_THROTTLED ? parts->throttled
					: accounts_plain(&waits->accounts, thread->kind, cause);
}

/* Bills the shares to the thread's accounts. Returns one whose worst wait this is, or 0. */
static uint32_t bill(struct waits *waits, struct wait_thread *thread, const struct parts *parts,
		     bool is_estimate)
{
	uint64_t breakdown[CAUSE_COUNT], most = 0;
	uint32_t ids[CAUSE_COUNT], worst = 0;

	for (uint32_t causes = sum_causes(waits, breakdown); causes; causes &= causes - 1) {
		enum cause cause = (enum cause)__builtin_ctz(causes);
		uint64_t ns = breakdown[cause];

		ids[cause] = account_of_cause(waits, thread, parts, cause);
		waits->budget[cause] += ns;

		struct account *account = account_at(&waits->accounts, ids[cause]);
		struct worst_wait before = is_estimate ? account->worst : (struct worst_wait){ 0 };

		if (engine_bill(waits, thread, ids[cause], parts->items[0].start, ns, parts->cpu) &&
		    ns > most) {
			most = ns;
			worst = ids[cause];
		}
		/* A sample stands for many waits, so it says nothing of the worst. */
		if (is_estimate && before.ns)
			account->worst = before;
		account->is_estimate |= is_estimate;
	}
	for (size_t i = 0; i < waits->shares.count; i++) {
		const struct account_key *key = key_of_share(waits, i);

		if (key->behind)
			accounts_add_to(&waits->accounts,
					&account_at(&waits->accounts, ids[key->cause])->culprits,
					waits->shares.items[i].account, waits->shares.items[i].ns);
	}
	return most >= waits->options.long_wait ? worst : 0;
}

/* Finds the CPU outside the task's affinity that was idle longest during the wait. */
static void find_forbidden_idle(struct waits *waits, const struct task *task, struct stall *stall)
{
	const struct model *model = waits->scope->model;
	const char *allowed = string_pool_get(&model->strings, task->traits.affinity);
	size_t first = waits->shares.count;

	for (uint16_t cpu = 0; allowed && cpu < model->cpu_capacity; cpu++, waits->shares.count = first) {
		uint64_t idle = 0;

		if (!model_current(model, cpu) || cpu_list_contains(allowed, cpu))
			continue;
		cpu_sums_add(waits, cpu, stall->start, stall->start + stall->duration);
		for (size_t i = first; i < waits->shares.count; i++)
			idle += key_of_share(waits, i)->cause == CAUSE_WAKE_FROM_IDLE
					? waits->shares.items[i].ns
					: 0;
		if (idle > stall->idle_ns) {
			stall->idle_ns = idle;
			stall->idle_cpu = cpu;
			stall->affinity = task->traits.affinity;
		}
	}
}

/* Describes the wait whose shares are on the list, all but its occupants. */
static void describe(struct waits *waits, const struct state_span *span, const struct parts *parts,
		     struct stall *stall)
{
	uint64_t end = MIN(span->end, waits->scope->window.to);

	*stall = (struct stall){ .who = identity_of(span->task),
				 .prio = span->task->prio,
				 .cpu = span->task->cpu,
				 .start = span->start,
				 .duration = end - span->start,
				 .preempted = span->task->preempted,
				 .unfinished = span->unfinished || end < span->end };
	sum_causes(waits, stall->breakdown);
	if (waits->options.live)
		return;
	stall->cpu_khz = activities_cpu_khz(&waits->activities, stall->cpu);
	for (const struct kept_span *part = parts->items; part < parts->items + parts->count; part++)
		if (part->flags & KEPT_QUEUED && part->start < end)
			activities_sum(&waits->activities, part->cpu, part->start, MIN(part->end, end),
				       &stall->activities);

	enum cause cause = cause_largest(stall->breakdown);

	if (cause == CAUSE_CONTENTION || cause == CAUSE_REALTIME || cause == CAUSE_IRQ)
		find_forbidden_idle(waits, span->task, stall);
}

static void add_to_thread(struct waits *waits, struct wait_thread *thread, const struct stall *stall)
{
	if (!thread->cpu_waits && !(thread->cpu_waits = calloc(1, sizeof(*thread->cpu_waits)))) {
		waits->scope->model->out_of_memory = true;
		return;
	}

	struct cpu_wait_sums *sums = thread->cpu_waits;

	for (enum cause cause = 0; cause <= CAUSE_WAKE_FROM_IDLE; cause++)
		sums->breakdown[cause] += stall->breakdown[cause];
	for (size_t i = 0; i < waits->shares.count; i++)
		if (key_of_share(waits, i)->behind)
			accounts_add_to(&waits->accounts, &sums->occupants, waits->shares.items[i].account,
					waits->shares.items[i].ns);
	for (size_t i = 0; i < stall->activities.count; i++)
		activity_sums_add(&sums->activities, stall->activities.items[i]);
	sums->forbidden_idle_ns += stall->idle_ns;
}

static void keep_stall(struct waits *waits, struct stalls *stalls, const struct task *task,
		       const struct parts *parts, struct stall stall)
{
	uint64_t end = stall.start + stall.duration;

	if (!stalls_want(stalls, stall_weight(&stall)))
		return;
	for (const struct kept_span *part = parts->items; part < parts->items + parts->count; part++)
		if (part->flags & KEPT_QUEUED)
			cpu_sums_list(waits, part->cpu, part->start, MIN(part->end, end), &stall);
	cpu_sums_sort_list(&stall);
	stall_note_section(&stall, task->section ? task->section->name : NULL);
	waits->scope->model->out_of_memory |= !stalls_offer(stalls, &stall);
}

/* The views count a wait whole if it ends inside the window. */
static void show(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
		 const struct parts *parts, uint32_t worst_of)
{
	const struct waits_options *options = &waits->options;
	uint64_t length = MIN(span->end, waits->scope->window.to) - span->start;
	bool is_long = options->sums_threads && length >= options->long_wait;
	bool is_listed = options->view == VIEW_CPU_WAITS && length >= options->shortest_listed &&
			 stalls_want(&waits->listed, length);
	struct stall stall;

	if (!is_long && !is_listed && !worst_of)
		return;
	/* Billing has clipped the wait to the window, and has left culprits for later. */
	if (!options->live) {
		waits->shares.count = 0;
		add_shares(waits, parts, span->start, span->start + length, 0);
		shares_compact(&waits->shares, 0);
	}
	describe(waits, span, parts, &stall);
	if (is_long)
		add_to_thread(waits, thread, &stall);
	if (is_listed)
		keep_stall(waits, &waits->listed, span->task, parts, stall);
	stall.account = worst_of;
	stall.is_urgent = true;
	if (worst_of)
		keep_stall(waits, &waits->examples, span->task, parts, stall);
}

void cpu_waits_explain(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
		       struct explanation *out)
{
	struct parts parts;

	split(waits, thread, span, &parts);
	*out = (struct explanation){
		span->task,	  span->state,	    span->start,	 span->end, span->end - span->start,
		span->unfinished, .cpu = parts.cpu, .address = parts.cpu
	};
	add_shares(waits, &parts, span->start, span->end, 0);
	shares_compact(&waits->shares, 0);
	sum_causes(waits, out->breakdown);
	for (size_t i = 0; i < waits->shares.count; i++) {
		if (key_of_share(waits, i)->behind && waits->shares.items[i].ns > out->culprit_ns) {
			out->culprit = waits->shares.items[i].account;
			out->culprit_ns = waits->shares.items[i].ns;
		}
	}
	waits->shares.count = 0;

	enum cause cause = cause_largest(out->breakdown);

	/* A quota shows only once the thread runs again. */
	out->account =
		account_of_cause(waits, thread, &parts,
				 span->unfinished && cause == CAUSE_WAKE_FROM_IDLE ? CAUSE_UNKNOWN : cause);
}

/*
 * Returns how much waiting a sample of this wait stands for, or 0 to skip it. A thread gets a sample whenever
 * a third of its waiting is unexplained, so their number grows only with the logarithm of its waits.
 */
static uint64_t sample_weight(struct wait_thread *thread, uint64_t length)
{
	uint64_t due = thread->long_wait_ns / 3;

	thread->is_estimate = true;
	thread->unexplained_ns += length;
	if (thread->unexplained_ns < due)
		return 0;

	/* A wait that is that large by itself speaks for no other. */
	uint64_t weight = length >= due ? length : thread->unexplained_ns;

	thread->unexplained_ns -= weight;
	return weight;
}

static void take_explained(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
			   uint64_t weight)
{
	struct parts parts;

	engine_thread(waits, span->task);
	split(waits, thread, span, &parts);
	for (size_t i = 0; i < parts.count; i++)
		span_store_add(&waits->spans, &thread->history, &parts.items[i]);
	if (thread->sleep.slices)
		thread->sleep.queued_ns += span->end - span->start;
	if (waits->options.on_wait || !thread->is_in_scope || span->end < waits->scope->window.from ||
	    span->start > waits->scope->window.to)
		return;
	waits->steps = 0;
	if (weight)
		add_sampled_shares(waits, &parts, span, weight);
	else if (waits->options.live)
		add_shares(waits, &parts, waits->scope->window.from, waits->scope->window.to, 0);
	else if (engine_bills(waits, thread))
		add_shares(waits, &parts, waits->scope->window.from, waits->scope->window.to,
			   accounts_plain(&waits->accounts, thread->kind, CAUSE_CONTENTION));
	if (waits->shares.count > 3)
		shares_compact(&waits->shares, 0);
	if (!weight)
		waits->spent_until = MAX(waits->spent_until, span->end) + waits->steps * LIVE_NS_PER_STEP;

	uint32_t worst_of =
		engine_bills(waits, thread) && parts.count ? bill(waits, thread, &parts, weight) : 0;

	if (!waits->options.section || thread->asked_sections)
		show(waits, thread, span, &parts,
		     waits->options.live || !waits->examples.limit ? 0 : worst_of);
	waits->shares.count = 0;
}

void cpu_waits_take(struct waits *waits, struct wait_thread *thread, const struct state_span *span)
{
	struct window window = waits->scope->window;
	uint64_t length = MAX(MIN(span->end, window.to), span->start) - span->start, weight = 0;

	if (waits->options.in_intervals)
		length = engine_window_ns(waits, span->start, span->end);
	if (span->end >= window.from && (!waits->options.section || thread->asked_sections)) {
		thread->worst_wait = MAX(thread->worst_wait, length);
		if (length >= waits->options.long_wait && span->start <= window.to) {
			thread->long_waits++;
			thread->long_wait_ns += length;
		}
	}
	if (waits->options.live && waits->spent_until >= span->end + LIVE_SAVINGS &&
	    !(weight = sample_weight(thread, length)))
		return;
	take_explained(waits, thread, span, weight);
}
