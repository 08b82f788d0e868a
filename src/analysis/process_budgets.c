#include "analysis/process_budgets.h"

#include "base/array.h"

enum {
	PROCESSES_TOLD_APART = 3, /* With more of one name, they share a budget. */
	RANKING_FINDINGS = 3
};

struct namesakes {
	int32_t pids[PROCESSES_TOLD_APART];
	size_t count; /* Is more than the array holds if they share a budget. */
};

/* A kind without a pid has threads of several processes, so it goes under its own name. */
static struct comm name_of(const struct thread_kind *kind)
{
	return kind->key.pid && *kind->first.process_name.text ? kind->first.process_name : kind->key.comm;
}

static uint64_t hash_of(struct comm name)
{
	uint64_t words[2];

	memcpy(words, &name, sizeof(words));
	return map_mix(map_mix(words[0]) ^ words[1]);
}

static void note_process(struct namesakes *namesakes, int32_t pid)
{
	for (size_t i = 0; i < MIN(namesakes->count, PROCESSES_TOLD_APART); i++)
		if (namesakes->pids[i] == pid)
			return;
	if (pid && namesakes->count < PROCESSES_TOLD_APART)
		namesakes->pids[namesakes->count++] = pid;
	else
		namesakes->count = PROCESSES_TOLD_APART + 1;
}

/* Leaves the budget of each kind that has time in `by_kind`. Returns false when out of memory. */
static bool assign_kinds(struct process_budgets *budgets, const struct accounts *accounts,
			 const bool *has_time, struct process_budget **by_kind)
{
	struct map by_name = { 0 }, by_process = { 0 };
	bool is_kept = true;

	for (uint32_t id = 0; is_kept && id < accounts->kind_count; id++) {
		const struct thread_kind *kind = kind_at(accounts, id);
		struct namesakes *namesakes =
			map_get_or_add(&by_name, hash_of(name_of(kind)), sizeof(*namesakes));

		if ((is_kept = namesakes) && has_time[id])
			note_process(namesakes, kind->key.pid);
	}
	for (uint32_t id = 0; is_kept && id < accounts->kind_count; id++) {
		const struct thread_kind *kind = kind_at(accounts, id);
		uint64_t hash = hash_of(name_of(kind));
		const struct namesakes *namesakes = map_get(&by_name, hash);
		int32_t pid = namesakes->count > PROCESSES_TOLD_APART ? 0 : kind->key.pid;
		size_t known = by_process.count;

		if (!has_time[id])
			continue;
		is_kept =
			(by_kind[id] = map_get_or_add(&by_process, hash ^ (uint32_t)pid, sizeof(**by_kind)));
		if (is_kept && by_process.count > known) {
			*by_kind[id] = (struct process_budget){ name_of(kind), pid, .rank = SIZE_MAX };
			budgets->items[budgets->count++] = by_kind[id];
		}
	}
	map_release(&by_name, free);
	map_release(&by_process, NULL);
	return is_kept;
}

static void add_time(struct process_budget *budget, enum cause cause, uint64_t ns, bool is_idle)
{
	if (!budget)
		return;
	*(is_idle ? &budget->idle_ns : &budget->ns[cause]) += ns;
	budget->busy_ns += is_idle || cause == CAUSE_UNKNOWN ? 0 : ns;
}

static int compare(const void *left, const void *right)
{
	const struct process_budget *a = *(struct process_budget *const *)left,
				    *b = *(struct process_budget *const *)right;

	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	return a->busy_ns != b->busy_ns ? COMPARE(b->busy_ns, a->busy_ns) : COMPARE(a->pid, b->pid);
}

static void sum_time(const struct accounts *accounts, struct process_budget **by_kind)
{
	for (uint32_t id = 0; id < accounts->kind_count; id++) {
		add_time(by_kind[id], CAUSE_RUNNING, kind_at(accounts, id)->running_ns, false);
		add_time(by_kind[id], CAUSE_UNKNOWN, kind_at(accounts, id)->uncovered_ns, false);
	}
	/* The accounts of running have stalls and full pools, whose time the kinds have already. */
	for (uint32_t id = 0; id < accounts->count; id++) {
		const struct account *account = account_at(accounts, id);

		if (account->key.cause != CAUSE_RUNNING)
			add_time(by_kind[account->key.kind], account->key.cause, account->ns,
				 findings_is_idle(accounts, account));
	}
}

void process_budgets_make(struct process_budgets *budgets, const struct waits *waits,
			  const struct findings *findings)
{
	const struct accounts *accounts = &waits->accounts;
	SCOPED(free) bool *has_time = calloc(accounts->kind_count, sizeof(bool));
	SCOPED(free)
	struct process_budget **by_kind = calloc(accounts->kind_count, sizeof(struct process_budget *));

	budgets->items = calloc(accounts->kind_count, sizeof(struct process_budget *));
	for (uint32_t id = 0; has_time && id < accounts->kind_count; id++)
		has_time[id] = kind_at(accounts, id)->running_ns || kind_at(accounts, id)->uncovered_ns;
	for (uint32_t id = 0; has_time && id < accounts->count; id++)
		has_time[account_at(accounts, id)->key.kind] |= account_at(accounts, id)->ns > 0;
	if (!has_time || !by_kind || !budgets->items || !assign_kinds(budgets, accounts, has_time, by_kind)) {
		accounts->model->out_of_memory = true;
		return;
	}
	sum_time(accounts, by_kind);
	for (size_t i = MIN(findings->busy_count, RANKING_FINDINGS); i--;) {
		struct process_budget *budget =
			by_kind[account_at(accounts, findings->items[i]->worst_account)->key.kind];

		if (budget)
			budget->rank = i;
	}
	qsort(budgets->items, budgets->count, sizeof(struct process_budget *), compare);
}

void process_budgets_release(struct process_budgets *budgets)
{
	for (size_t i = 0; i < budgets->count; i++)
		free(budgets->items[i]);
	free(budgets->items);
}
