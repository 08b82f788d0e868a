#include "analysis/late_timers.h"

#include "base/clock.h"

/* Every timer is a little late, and less than this stays part of the sleep. */
#define LEAST_LATENESS (50 * NS_PER_US)

void late_timers_split(const struct waits *waits, struct sleep *sleep)
{
	uint64_t least =
		sleep->facts.kind == SLEEP_TIMER ? LEAST_LATENESS : MAX(waits->options.long_wait, NS_PER_MS);

	if (sleep->facts.late_ns < least || !sleep->ns)
		return;
	sleep->late_ns = sleep->queued_ns = MIN(sleep->facts.late_ns, sleep->ns - 1);
	sleep->end -= sleep->late_ns;
	sleep->longest_slice = sleep->ns -= sleep->late_ns;
	sleep->window_ns = engine_window_ns(waits, sleep->start, sleep->end);
}

static uint32_t handler_account(struct waits *waits, uint16_t cpu, uint64_t from, uint64_t to)
{
	const char *handler = activities_main_handler(&waits->activities, cpu, from, to);

	return accounts_get(&waits->accounts,
			    (struct account_key){ .cause = CAUSE_IRQ,
						  .object = accounts_intern(&waits->accounts, handler) });
}

void late_timers_bill(struct waits *waits, struct wait_thread *thread, const struct sleep *sleep)
{
	struct accounts *accounts = &waits->accounts;
	uint32_t id = accounts_plain(accounts, thread->kind, CAUSE_TIMER_LATE);
	uint64_t end = sleep->end + sleep->late_ns, from = MAX(sleep->end, waits->scope->window.from);
	uint64_t ns = engine_window_ns(waits, from, end);
	struct detours taken = activities_detours(&waits->activities, sleep->cpu, from, from + ns);
	uint32_t irq = taken.irq_ns ? handler_account(waits, sleep->cpu, from, from + ns) : 0;

	if (waits->options.on_wait && ns >= waits->options.shortest_told)
		waits->options.on_wait(waits->options.context,
				       &(struct explanation){ thread->row.task, sleep->state, sleep->end, end,
							      ns, .cpu = sleep->cpu, .address = sleep->cpu,
							      .account = id, .culprit = irq,
							      .culprit_ns = taken.irq_ns,
							      .breakdown[CAUSE_TIMER_LATE] = ns });
	if (waits->options.on_wait || !ns || !sleep->is_chosen)
		return;
	waits->budget[CAUSE_TIMER_LATE] += ns;
	engine_bill(waits, thread, id, sleep->end, ns, sleep->cpu);
	accounts_add_to(accounts, &account_at(accounts, id)->culprits, irq, taken.irq_ns);
	accounts_add_to(accounts, &account_at(accounts, id)->culprits,
			accounts_plain(accounts, kind_at(accounts, 0), CAUSE_STEAL), taken.steal_ns);
}
