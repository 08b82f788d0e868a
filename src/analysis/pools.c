#include "analysis/pools.h"

#include "analysis/retries.h"
#include "base/array.h"
#include "base/clock.h"

/* Work that is shared out keeps all threads busy for a moment, and that is no finding. */
#define SHORTEST_FULL_TIME (50 * NS_PER_MS)

enum {
	CONDITION_LIMIT = 1 << 14
};

static uint64_t key_of(const struct wait_thread *thread, const struct sleep *sleep)
{
	uint64_t name[2];

	memcpy(name, &thread->comm, sizeof(name));
	return map_mix(map_mix(map_mix(retries_condition_of(&sleep->facts)) ^ name[0]) ^ name[1]) ^
	       (uint32_t)thread->pid;
}

/* Sleeps come in the order of their ends, so a later one can cover times that had seemed full. */
static void cover(struct pools *pools, struct pool *pool, uint64_t start, uint64_t end)
{
	while (pool->full_count && pool->full[pool->full_count - 1].start + SHORTEST_FULL_TIME > start)
		pool->full_count--;
	if (pool->full_count)
		pool->full[pool->full_count - 1].end = MIN(pool->full[pool->full_count - 1].end, start);
	if (pool->parked_until && start >= pool->parked_until + SHORTEST_FULL_TIME) {
		if (ARRAY_RESERVE(pool->full, pool->full_capacity, pool->full_count + 1))
			pool->full[pool->full_count++] = (struct full_time){ pool->parked_until, start };
		else
			pools->model->out_of_memory = true;
	}
	pool->parked_until = MAX(pool->parked_until, end);
}

void pools_note_parking(struct pools *pools, struct wait_thread *thread, const struct sleep *sleep)
{
	uint64_t key = key_of(thread, sleep);
	struct pool *pool = map_get(&pools->by_condition, key);

	if (!pool && pools->by_condition.count >= CONDITION_LIMIT) {
		ledger_add(&pools->model->ledger, LEFT_OUT_POOLS, 1);
		return;
	}
	if (!pool && !(pool = map_get_or_add(&pools->by_condition, key, sizeof(*pool)))) {
		pools->model->out_of_memory = true;
		return;
	}

	pool->key = key;
	pool->is_lock |= sleep->is_retried;
	pool->has_rested |= !retries_has_short_slices(sleep);

	uint64_t membership = map_mix(key) ^ thread->row.position;

	if (!map_get(&pools->members, membership)) {
		pools->model->out_of_memory |= !map_put(&pools->members, membership, pool);
		if (!pool->members++)
			pool->first = wait_thread_identity(thread);
		pool->kind = thread->kind->id;
		pool->is_chosen |= sleep->is_chosen;
		/* Before a member was born, the others were not the whole pool. */
		if (thread->born)
			cover(pools, pool, 0, thread->born);
	}
	if (pool->members > 1 && !pool->is_lock)
		thread->pool = pool;
	cover(pools, pool, sleep->start, sleep->end);
}

bool pools_is_parked(const struct wait_thread *thread, const struct sleep *sleep)
{
	return thread->pool && thread->pool->key == key_of(thread, sleep);
}

void pools_note_account(struct pools *pools, const struct wait_thread *thread, const struct sleep *sleep,
			uint32_t account)
{
	struct pool *pool = map_get(&pools->by_condition, key_of(thread, sleep));

	if (pool && pool->members == 1)
		pool->first_account = account;
}

static void bill_pool(const struct pool *pool, struct accounts *accounts, struct window window)
{
	struct account_key key = {
		.kind = pool->kind, .cause = CAUSE_RUNNING, .flags = ACCOUNT_POOL, .run_bucket = pool->members
	};
	struct account *account = NULL;

	for (const struct full_time *full = pool->full; full < pool->full + pool->full_count; full++) {
		uint64_t start = MAX(full->start, window.from), end = MIN(full->end, window.to);

		if (start >= end)
			continue;
		account = account ? account : account_at(accounts, accounts_get(accounts, key));
		account->threads = pool->members;
		account->ns += end - start;
		account->count++;
		if (end - start > account->worst.ns)
			account->worst = (struct worst_wait){ start, end - start, 0, pool->first, 0 };
	}
}

void pools_bill(struct pools *pools, struct accounts *accounts, struct window window)
{
	struct pool *pool;

	MAP_FOR_EACH(&pools->by_condition, pool) {
		if (pool->members > 1 && pool->first_account && !pool->is_lock)
			account_at(accounts, pool->first_account)->is_parking = true;
		if (pool->members < 2 || !pool->is_chosen || pool->is_lock || !pool->has_rested)
			continue;
		if (!pool->gone)
			cover(pools, pool, pools->model->now, pools->model->now);
		bill_pool(pool, accounts, window);
	}
}

static void pool_free(void *pool)
{
	free(((struct pool *)pool)->full);
	free(pool);
}

void pools_release(struct pools *pools)
{
	map_release(&pools->by_condition, pool_free);
	map_release(&pools->members, NULL);
}
