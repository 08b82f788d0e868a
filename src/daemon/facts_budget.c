#include "daemon/facts_budget.h"

#include "base/clock.h"

/* The facts of a thread cost about 2 us. */
static const uint64_t pause_per_thread[FACTS_URGENCY_COUNT] = {
	[FACTS_URGENT] = 200 * NS_PER_US, [FACTS_ROUTINE] = 2 * NS_PER_MS
};

/* Asking for one thread has a fixed cost, and the kernel still passes by all the others. */
enum {
	THREADS_PER_PASS = 16,
	PASSED_BY_PER_THREAD = 8
};

void facts_budget_begin(struct facts_budget *budget, struct model *model)
{
	budget->model = model;
	SLOT_CLAIM(model, budget->taken_at);
}

bool facts_budget_lacks(const struct facts_budget *budget, struct task *task)
{
	return task_is_asleep(task) && budget->all_taken_at <= task->since && !task_sleep_facts(task) &&
	       *SLOT_OF(task, budget->taken_at) <= task->since;
}

bool facts_budget_ask(struct facts_budget *budget, const struct task *task, enum facts_urgency urgency,
		      uint64_t now)
{
	size_t count = budget->wanted_count;

	if (now < budget->paused_until[urgency])
		return false;
	budget->is_asked[urgency] = true;
	/* Several triggers can ask for one thread in a row. */
	if (count && count <= FACTS_ASKED_SINGLY && budget->wanted[count - 1] == task->tid)
		return true;
	if (count < FACTS_ASKED_SINGLY)
		budget->wanted[count] = task->tid;
	budget->wanted_count++;
	return true;
}

void facts_budget_take_all(struct facts_budget *budget, uint64_t now)
{
	if (budget->all_taken_at != now)
		budget->take(budget->context, 0);
	budget->all_taken_at = now;
}

static void take_one(struct facts_budget *budget, int32_t tid, uint64_t now)
{
	budget->take(budget->context, tid);

	struct task *task = model_find_task(budget->model, tid);

	if (task)
		*SLOT_OF(task, budget->taken_at) = now;
}

bool facts_budget_serve(struct facts_budget *budget, uint64_t now)
{
	size_t count = budget->wanted_count, threads = budget->model->tasks.by_tid.count;
	uint64_t cost = THREADS_PER_PASS + threads;

	if (count > FACTS_ASKED_SINGLY) {
		facts_budget_take_all(budget, now);
	} else {
		for (size_t i = 0; i < count; i++)
			take_one(budget, budget->wanted[i], now);
		cost = count * (THREADS_PER_PASS + threads / PASSED_BY_PER_THREAD);
	}
	for (size_t urgency = 0; urgency < FACTS_URGENCY_COUNT; urgency++) {
		if (budget->is_asked[urgency])
			budget->paused_until[urgency] = now + cost * pause_per_thread[urgency];
		budget->is_asked[urgency] = false;
	}
	budget->wanted_count = 0;
	return count;
}
