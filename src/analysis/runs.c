#include "analysis/runs.h"

#include <fnmatch.h>

#include "analysis/holder_samples.h"
#include "analysis/known_places.h"
#include "analysis/run_stack.h"

static void bill_part(struct waits *waits, struct wait_thread *thread, const struct state_span *span,
		      enum cause cause, uint64_t part, uint64_t *left)
{
	uint64_t ns = MIN(part, *left);
	struct account_key key = { .kind = thread->kind->id,
				   .cause = (uint16_t)cause,
				   .flags = ACCOUNT_ON_CPU };

	if (!ns)
		return;
	*left -= ns;
	waits->budget[cause] += ns;
	if (cause == CAUSE_MEMORY)
		key.object = accounts_intern(&waits->accounts, "reclaim or compaction");
	engine_bill(waits, thread, accounts_get(&waits->accounts, key), span->start, ns, span->task->cpu);
}

/* Returns how much of the slice lay in the sections that were asked for. */
static uint64_t take_section_ns(struct waits *waits, struct wait_thread *thread,
				const struct state_span *span)
{
	uint64_t ns = thread->section_ns;

	if (thread->asked_sections)
		ns += engine_window_ns(waits, MAX(thread->section_since, span->start), span->end);
	thread->section_ns = 0;
	return MIN(ns, engine_window_ns(waits, span->start, span->end));
}

void runs_take(struct waits *waits, struct wait_thread *thread, const struct state_span *span)
{
	uint64_t from = MAX(span->start, waits->scope->window.from),
		 whole = engine_window_ns(waits, span->start, span->end);
	uint64_t ns = waits->options.section ? take_section_ns(waits, thread, span) : whole;
	struct detours taken = activities_detours(&waits->activities, span->task->cpu, from, from + whole);
	uint64_t uncounted = span->end - MIN(MAX(span->start, thread->run_counted), span->end);

	span_store_add(
		&waits->spans, &thread->history,
		&(struct kept_span){ span->start, span->end,
				     .account = accounts_plain(&waits->accounts, thread->kind, CAUSE_RUNNING),
				     .cpu = span->task->cpu, .prio = span->task->prio, .state = STATE_RUNNING,
				     .flags = thread->sleep.slices ? KEPT_UNSETTLED : 0 });
	thread->last_cpu = span->task->cpu;
	thread->run_end = span->end;
	if (!thread->run_start)
		thread->run_start = span->end - uncounted;
	thread->run_ns += uncounted - MIN(taken.irq_ns + taken.steal_ns, uncounted);
	if (thread->is_chosen && !waits->options.on_wait) {
		/* Where in the slice the sections lay is not kept, so only a whole slice can be split. */
		if (ns == whole &&
		    UNLIKELY(taken.irq_ns | taken.steal_ns | taken.memory_ns | thread->spin_ns)) {
			bill_part(waits, thread, span, CAUSE_IRQ, taken.irq_ns, &ns);
			bill_part(waits, thread, span, CAUSE_STEAL, taken.steal_ns, &ns);
			bill_part(waits, thread, span, CAUSE_MEMORY, taken.memory_ns, &ns);
			bill_part(waits, thread, span, CAUSE_SPIN, thread->spin_ns, &ns);
		}
		waits->budget[CAUSE_RUNNING] += ns;
		thread->kind->running_ns += ns;
		if (waits->options.on_bill)
			waits->options.on_bill(waits->options.context,
					       accounts_plain(&waits->accounts, thread->kind, CAUSE_RUNNING),
					       from, ns);
	}
	thread->spin_ns = 0;
}

bool runs_goes_on_through(const struct wait_thread *thread, const struct state_span *sleep)
{
	if (!thread->runs_libuv || !thread->has_polled || sleep->unfinished)
		return false;
	if (thread->facts_time >= sleep->start)
		return thread->facts.kind != SLEEP_POLL && !(thread->facts.flags & SLEEP_IN_POLL);
	return sleep->state == STATE_BLOCKED || sleep->task->lock;
}

static uint16_t flags_of_run(const struct wait_thread *thread)
{
	if (thread->runs_libuv && thread->has_polled)
		return ACCOUNT_ON_CPU | SLEEP_SERVING | SLEEP_IN_POLL;
	return ACCOUNT_ON_CPU | (thread->kind->serves && !thread->runs_goroutines ? SLEEP_SERVING : 0);
}

void runs_end(struct waits *waits, struct wait_thread *thread, const char *object)
{
	const struct task *task = thread->row.task;
	uint64_t now = waits->scope->model->now, start = thread->run_start, ns = thread->run_ns;
	uint64_t end = task->state == STATE_RUNNING ? now : thread->run_end;
	const struct profile_stack *stack =
		2 * thread->run_votes > thread->run_samples ? thread->run_stack : NULL;
	bool has_samples = thread->run_samples;

	if (task->state == STATE_RUNNING && !waits->scope->model->finished) {
		uint64_t since = MIN(MAX(task->since, thread->run_counted), now);
		struct detours taken = activities_detours(&waits->activities, task->cpu, since, now);

		start = start ? start : since;
		ns += now - since - taken.irq_ns - taken.steal_ns;
	}
	thread->run_start = thread->run_ns = 0;
	thread->run_samples = thread->run_votes = 0;
	thread->run_counted = now;
	if (!ns || !engine_bills(waits, thread) || start < waits->scope->window.from ||
	    start + ns > waits->scope->window.to)
		return;

	/* A program that is starting has nothing to answer yet. */
	if (thread->born && !thread->has_rested && !object)
		return;

	uint32_t bucket = MIN(64 - (uint32_t)__builtin_clzll(ns), RUN_BUCKETS - 1);

	thread->kind->runs[bucket]++;
	if (bucket < LEAST_STALL_BUCKET && (!object || ns < waits->options.long_wait))
		return;
	if (has_samples && !stack && !object)
		stack = run_stack_find(&waits->stack_log, task->tid, start);

	uint32_t id = accounts_get(&waits->accounts,
				   (struct account_key){ .kind = thread->kind->id,
							 .cause = CAUSE_RUNNING,
							 .object = accounts_intern(&waits->accounts, object),
							 .stack = object ? NULL : stack,
							 .flags = flags_of_run(thread),
							 .run_bucket = bucket });

	if (engine_bill(waits, thread, id, start, ns, 0))
		account_at(&waits->accounts, id)->worst.elapsed =
			MAX(MIN(end, waits->scope->window.to) - start, ns);
}

void runs_note_sample(struct waits *waits, struct wait_thread *thread, const struct stack *stack,
		      const struct profile_stack *entry)
{
	if (!engine_window_ns(waits, stack->start, stack->start + 1))
		return;
	holder_samples_note(waits, thread->kind);
	if (thread->asked_sections)
		slow_calls_note_sample(waits, thread, entry);
	accounts_add_to(&waits->accounts, &thread->kind->samples, (uintptr_t)entry, 1);
	if (known_place_of(&waits->meanings, &waits->stack_log.profile, entry) == PLACE_SPINNING)
		thread->spin_ns += stack->ns;
	/* If most of a run's samples agree with its first, no search is needed for what they share. */
	if (!thread->run_samples++)
		thread->run_stack = entry;
	if (thread->run_stack == entry)
		thread->run_votes++;
}

void runs_note_section(struct waits *waits, struct wait_thread *thread, enum app_kind kind)
{
	const struct task *task = thread->row.task;
	uint64_t now = waits->scope->model->now;

	if (!task->section || fnmatch(waits->options.section, task->section->name, 0) != 0)
		return;
	if (kind == APP_BEGIN && !thread->asked_sections++)
		thread->section_since = now;
	/* At the end of a trace, open sections end before the spans that they contain. */
	if (kind == APP_END && !waits->scope->model->finished && thread->asked_sections &&
	    !--thread->asked_sections && task->state == STATE_RUNNING)
		thread->section_ns += engine_window_ns(waits, MAX(thread->section_since, task->since), now);
}
