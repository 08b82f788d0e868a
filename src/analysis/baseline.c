#include "analysis/baseline.h"

#include "base/array.h"

enum {
	/* A sum or a single wait is unusual if it is this many times what it was before. */
	UNUSUAL_FACTOR = 2,
	/* Short waits vary by chance, so their sum has to grow by this part of the time too. */
	LEAST_PART = 100
};

struct baseline_sum {
	uint64_t ns;
	uint64_t worst_ns;
};

static uint64_t mix_text(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = map_mix(hash ^ (unsigned char)*text);
	return map_mix(hash + 1);
}

/* Objects and stacks are left out, since a new log file or client is nothing unusual in itself. */
static uint64_t key_of(const struct accounts *accounts, const struct account_key *key)
{
	const struct kind_key *who = &kind_at(accounts, key->kind)->key;
	uint64_t hash = map_mix((uint64_t)(uint32_t)who->pid << 32 | (uint32_t)who->tid);

	hash = map_mix(hash ^ key->cause ^ (uint64_t)key->verdict << 16 ^
		       (uint64_t)(key->flags & ACCOUNT_POOL) << 32);
	hash = mix_text(mix_text(hash, who->comm.text), accounts_text(accounts, who->cgroup));
	return mix_text(hash, accounts_text(accounts, key->call));
}

void baseline_add(struct baseline *baseline, struct waits *waits)
{
	struct accounts *accounts = &waits->accounts;

	for (uint32_t id = 1; id < accounts->count; id++) {
		const struct account *account = account_at(accounts, id);
		struct account_key key = account->key;

		if (!account->ns)
			continue;
		key.kind = findings_group_of(waits, &key);

		struct baseline_sum *sum =
			map_get_or_add(&baseline->sums, key_of(accounts, &key), sizeof(*sum));

		if (!sum) {
			accounts->model->out_of_memory = true;
			return;
		}
		sum->ns += account->ns;
		sum->worst_ns = MAX(sum->worst_ns, account->worst.ns);
	}
}

static void compare(struct finding *finding, struct baseline_sum before, uint64_t now_ns, uint64_t ns,
		    uint64_t long_wait)
{
	uint64_t excess = now_ns - MIN(now_ns, before.ns), worst = finding->worst.ns;
	bool has_grown = now_ns > UNUSUAL_FACTOR * before.ns && excess >= MAX(ns / LEAST_PART, long_wait);
	bool has_stalled = worst > UNUSUAL_FACTOR * before.worst_ns && worst >= 10 * long_wait;

	finding->comparison = (struct comparison){ now_ns, before.ns, before.worst_ns, .excess_ns = 0 };
	if (has_grown)
		finding->comparison.excess_ns =
			MAX((uint64_t)((double)finding->weight * (double)excess / (double)now_ns), 1);
	else if (has_stalled)
		finding->comparison.excess_ns = worst - before.worst_ns;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;

	if (a->comparison.excess_ns != b->comparison.excess_ns)
		return COMPARE(b->comparison.excess_ns, a->comparison.excess_ns);
	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->worst_account, b->worst_account);
}

void baseline_judge(const struct baseline *baseline, struct findings *findings, struct waits *waits,
		    uint64_t ns)
{
	struct baseline now = { 0 };

	baseline_add(&now, waits);
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *finding = findings->items[i];
		uint64_t key = key_of(&waits->accounts, &finding->key);
		const struct baseline_sum *sum = map_get(&now.sums, key),
					  *before = map_get(&baseline->sums, key);
		struct baseline_sum usual = before ? *before : (struct baseline_sum){ 0 };

		usual.ns = (uint64_t)((double)usual.ns * (double)ns / (double)baseline->ns);
		compare(finding, usual, sum ? sum->ns : finding->ns, ns, waits->options.long_wait);
		if (finding->is_idle)
			finding->comparison.excess_ns = 0;
	}
	if (findings->busy_count)
		qsort(findings->items, findings->busy_count, sizeof(struct finding *), compare_findings);
	baseline_release(&now);
}

void baseline_release(struct baseline *baseline)
{
	map_release(&baseline->sums, free);
}
