#include "analysis/holder_samples.h"

enum {
	/* The latest so many samples stand for a long wait, which bounds its cost. */
	SAMPLES_OF_A_WAIT = 256
};

/* Waiters of every kind share their holders' samples, if they wait in one place. */
static uint64_t place_of(const struct account_key *key)
{
	return map_mix((uintptr_t)key->stack) ^ key->object;
}

void holder_samples_note(struct waits *waits, struct thread_kind *kind)
{
	struct stack_log *log = &waits->stack_log;

	RING_AT(&log->ring, log->ring.count - 1)->previous = kind->last_sample;
	kind->last_sample = log->ring.count;
}

/* Returns how many samples of that time it has put in `found`. */
static size_t find_samples(const struct stack_log *log, const struct thread_kind *kind, uint64_t start,
			   uint64_t end, const struct profile_stack **found)
{
	uint64_t number = kind->last_sample;
	size_t count = 0;

	for (size_t seen = 0; number > RING_FIRST(&log->ring) && seen < SAMPLES_OF_A_WAIT; seen++) {
		const struct logged_stack *sample = RING_AT(&log->ring, number - 1);

		if (sample->start < start)
			break;
		if (sample->start < end)
			found[count++] = sample->stack;
		number = sample->previous;
	}
	return count;
}

void holder_samples_bill(struct waits *waits, const struct account_key *key, uint64_t start, uint64_t end)
{
	struct accounts *accounts = &waits->accounts;

	for (size_t i = 0; waits->stack_log.ring.count && i < waits->shares.count; i++) {
		const struct share *share = &waits->shares.items[i];
		const struct account_key *culprit = &account_at(accounts, share->account)->key;
		struct thread_kind *holder = kind_at(accounts, culprit->kind);
		const struct profile_stack *found[SAMPLES_OF_A_WAIT];
		size_t count = culprit->cause == CAUSE_RUNNING
				       ? find_samples(&waits->stack_log, holder, start, end, found)
				       : 0;
		struct map *sums =
			count ? map_get_or_add(&holder->lock_samples, place_of(key), sizeof(*sums)) : NULL;

		accounts->model->out_of_memory |= count && !sums;
		for (size_t at = 0; sums && at < count; at++)
			accounts_add_to(accounts, sums, (uintptr_t)found[at], share->ns / count);
	}
}

const struct map *holder_samples_of(const struct thread_kind *holder, const struct account_key *key)
{
	const struct map *sums =
		key->cause == CAUSE_LOCK ? map_get(&holder->lock_samples, place_of(key)) : NULL;

	return sums && sums->count ? sums : NULL;
}
