#include "analysis/intervals.h"

#include "analysis/sleeps.h"
#include "base/clock.h"

enum {
	/* Among a thousand runnable threads, each wait has a thousand culprits. This bounds that work. */
	CULPRITS_PER_INTERVAL = 1 << 16
};

void intervals_begin(struct intervals *intervals, struct model *model, uint32_t features,
		     struct intervals_options options)
{
	machine_describe(&intervals->machine);
	intervals->machine.features = features & ~(uint32_t)FEATURE_STACKS(STACK_OFF_CPU);
	intervals->scope = (struct scope){ .model = model,
					   .machine = &intervals->machine,
					   .window = { UINT64_MAX, UINT64_MAX },
					   .chooses = options.chooses,
					   .context = options.context };
	waits_begin(&intervals->waits, &intervals->scope,
		    (struct waits_options){ .long_wait = NS_PER_MS,
					    .grouping = options.grouping,
					    .has_grouping = true,
					    .live = !options.is_exact,
					    .shortest_sleep = options.shortest_sleep,
					    .forgets_threads = true,
					    .in_intervals = true });
	intervals->waits.accounts.culprit_limit = CULPRITS_PER_INTERVAL;
}

void intervals_start(struct intervals *intervals, uint64_t start)
{
	intervals->scope.window.from = start;
}

/* Most threads sleep through most intervals. Once such a sleep is known to be idle, it needs no account. */
static bool bill_idle_sleep(struct waits *waits, struct task *task, uint64_t now)
{
	struct wait_thread *thread = (struct wait_thread *)*SLOT_OF(task, waits->threads.row_of_task);

	if (!thread || thread->kind || thread->idle_at <= task->since ||
	    task->facts_at != thread->idle_facts_at ||
	    model_known_state(waits->scope->model, task) != STATE_SLEEPING)
		return false;
	if (thread->is_chosen)
		waits->budget[thread->idle_cause] += engine_window_ns(waits, task->since, now);
	thread->covered_until = now;
	return true;
}

/* Bills the part of the task's present state that has passed. Sleeps that timed out before it stay held. */
static void bill_open_span(struct waits *waits, struct task *task, uint64_t now)
{
	enum task_state state = task->since ? model_known_state(waits->scope->model, task) : STATE_UNKNOWN;
	const struct sleep_facts *facts = task_sleep_facts(task);
	struct wait_thread *thread = engine_thread(waits, task);

	if (!thread)
		return;

	struct sleep held = thread->sleep;
	uint64_t last_poll = thread->last_poll;

	/* An event loop that is blocked for a whole interval has no poll in it to show that it is one. */
	if (last_poll && last_poll + (now - waits->scope->window.from) >= task->since &&
	    !thread->kind->loop_polls)
		thread->kind->loop_polls++;
	if (facts)
		sleeps_note_facts(waits, thread, facts);
	if (state != STATE_DEAD && task->since < now)
		waits_take_span(waits, &(struct state_span){ task, task->since, now, NULL, state, true });
	sleeps_settle(waits, thread);
	if (task_is_asleep(task) && !held.waker.account)
		thread->sleep = held;

	const struct account_key *key = &thread->last_key;

	if (state == STATE_SLEEPING && task->since < now && !waits->options.live &&
	    (key->verdict == VERDICT_IDLE || key->verdict == VERDICT_GUESSED_IDLE)) {
		thread->idle_at = now;
		thread->idle_facts_at = task->facts_at;
		thread->idle_cause = key->cause;
	}
}

static uint32_t copy_text(struct waits *waits, const struct accounts *old, uint32_t id)
{
	return accounts_intern(&waits->accounts, accounts_text(old, id));
}

/* Keeps what is known of the thread itself, and drops all that refers to the last interval's accounts. */
static void carry_over(struct waits *waits, struct wait_thread *thread, const struct accounts *old)
{
	struct sleep held = thread->sleep;

	*thread = (struct wait_thread){ thread->row,
					.unexplained_ns = thread->unexplained_ns,
					.last_cpu = thread->last_cpu,
					.covered_until = thread->covered_until,
					.born = thread->born,
					.path = thread->path,
					.is_chosen = thread->is_chosen,
					.idle_at = thread->idle_at,
					.idle_facts_at = thread->idle_facts_at,
					.idle_cause = thread->idle_cause,
					.last_poll = thread->last_poll,
					.has_polled = thread->has_polled,
					.runs_goroutines = thread->runs_goroutines,
					.runs_libuv = thread->runs_libuv,
					.has_clients = thread->has_clients,
					.has_rested = thread->has_rested };
	if (!held.slices)
		return;
	held.window_ns = held.first_span = 0;
	held.section = copy_text(waits, old, held.section);
	held.facts.object = copy_text(waits, old, held.facts.object);
	held.facts.device = copy_text(waits, old, held.facts.device);
	thread->sleep = held;
}

static void move_sums(struct waits *waits, struct waits *sums)
{
	const struct accounts *old = &sums->accounts;

	sums->options = waits->options;
	sums->scope = waits->scope;
	sums->losses = waits->losses;
	sums->accounts = waits->accounts;
	sums->accounts.ledger = &sums->own_ledger;
	memcpy(sums->budget, waits->budget, sizeof(sums->budget));
	ledger_merge(&sums->own_ledger, &waits->own_ledger);

	waits->losses = (struct losses){ 0 };
	waits->accounts = (struct accounts){ old->model, &waits->own_ledger, old->grouping,
					     .has_grouping = true, .culprit_limit = old->culprit_limit };
	memset(waits->budget, 0, sizeof(waits->budget));
	memset(&waits->own_ledger, 0, sizeof(waits->own_ledger));
	old->model->out_of_memory |= !accounts_init(&waits->accounts);
}

/* No wait is explained further back than the interval's start, so nothing from before it is needed. */
static void forget_the_past(struct waits *waits, const struct accounts *old)
{
	for (size_t i = waits->threads.count; i--;) {
		struct wait_thread *thread = (struct wait_thread *)waits->threads.rows[i];

		if (!thread->row.task)
			thread_table_remove(&waits->threads, &thread->row);
		else if (thread->kind || thread->long_waits || thread->sleep.slices)
			carry_over(waits, thread, old);
	}
	for (uint64_t i = RING_FIRST(&waits->exited); i < waits->exited.count; i++)
		*RING_AT(&waits->exited, i) = NULL;
	for (size_t cpu = 0; cpu < waits->queue_capacity; cpu++) {
		queue_log_release(&waits->queues[cpu]);
		waits->queues[cpu] = (struct queue_log){ 0 };
	}
	memset(waits->most_delayed_exited, 0, sizeof(waits->most_delayed_exited));
	map_release(&waits->exited_by_task, NULL);
	map_release(&waits->counted, NULL);
	shares_release(&waits->shares);
	waits->exited.count = waits->spans.count = waits->served.ring.count = 0;
}

void intervals_take(struct intervals *intervals, uint64_t now, struct interval *out)
{
	struct waits *waits = &intervals->waits;
	struct model *model = intervals->scope.model;
	struct task *task;

	interval_release(out);
	if (model->out_of_memory)
		return;
	out->start = MIN(intervals->scope.window.from, now);
	out->duration = now - out->start;
	MAP_FOR_EACH(&model->tasks.by_tid, task)
		if (!bill_idle_sleep(waits, task, now))
			bill_open_span(waits, task, now);
	for (size_t cpu = 0; cpu < waits->queue_capacity; cpu++)
		queue_log_flush(&waits->queues[cpu], &waits->accounts);
	move_sums(waits, &out->sums);
	forget_the_past(waits, &out->sums.accounts);
	intervals_start(intervals, now);
	findings_make(&out->findings, &out->sums, out->duration);
}

void intervals_group(struct intervals *intervals, enum grouping grouping)
{
	intervals->waits.options.grouping = intervals->waits.accounts.grouping = grouping;
}

void interval_regroup(struct interval *interval, enum grouping grouping)
{
	if (!interval->sums.scope || interval->sums.options.grouping == grouping)
		return;
	findings_release(&interval->findings);
	interval->findings = (struct findings){ 0 };
	interval->sums.options.grouping = grouping;
	findings_make(&interval->findings, &interval->sums, interval->duration);
}

void interval_release(struct interval *interval)
{
	findings_release(&interval->findings);
	waits_release(&interval->sums);
	memset(interval, 0, sizeof(*interval));
}

void intervals_release(struct intervals *intervals)
{
	waits_release(&intervals->waits);
}
