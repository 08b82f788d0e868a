#include "analysis/queue_log.h"

#include "base/array.h"

/* What a flush works in. Accounts get small numbers, so that their sums lie side by side. */
struct flush {
	uint32_t ns[QUEUE_LOG_SLICES];
	uint16_t numbers[QUEUE_LOG_SLICES];
	int32_t steps[QUEUE_LOG_SLICES + 1]; /* How the number of waits that cover a slice changes there. */
	uint32_t occupants[2 * QUEUE_LOG_SLICES];
	uint64_t sums[2 * QUEUE_LOG_SLICES];
	uint16_t tail_numbers[QUEUE_LOG_SLICES];
	uint32_t latest[QUEUE_LOG_SLICES]; /* For each account that waited: one more than its last wait's
					      index. */
	size_t occupant_count;
	size_t waiter_count;
};

uint64_t queue_log_prepare(struct queue_log *log, struct accounts *accounts, uint64_t first, uint64_t end)
{
	bool has_hole = first > log->slices.count + QUEUE_LOG_CATCH_UP;

	if (end - first > QUEUE_LOG_SLICES / 2 || !RING_RESERVE(&log->slices, QUEUE_LOG_SLICES))
		return end;
	if (has_hole || end - log->first_needed > QUEUE_LOG_SLICES)
		queue_log_flush(log, accounts);
	if (has_hole)
		log->first = log->slices.count = first;
	return log->slices.count;
}

bool queue_log_is_ordinary(const struct queue_log *log, uint64_t first, uint64_t end)
{
	if (first < MAX(log->first, RING_FIRST(&log->slices)) || end > log->slices.count)
		return false;
	return RING_AT(&log->slices, first)->unusual ==
	       (end == log->slices.count ? log->unusual : RING_AT(&log->slices, end)->unusual);
}

void queue_log_defer(struct queue_log *log, struct accounts *accounts, struct deferred_wait wait)
{
	if (log->wait_count == QUEUE_LOG_SLICES)
		queue_log_flush(log, accounts);
	if (!ARRAY_RESERVE(log->waits, log->wait_capacity, log->wait_count + 1)) {
		accounts->model->out_of_memory = true;
		return;
	}
	log->first_needed = MIN(log->wait_count ? log->first_needed : UINT64_MAX, wait.first - 1);
	log->waits[log->wait_count++] = wait;
}

/* An account's share_index can be left from any earlier use, so it counts only if it leads back. */
static uint16_t number_of(const struct accounts *accounts, struct flush *flush, uint32_t account)
{
	size_t *number = &account_at(accounts, account)->share_index;

	if (*number >= flush->occupant_count || flush->occupants[*number] != account)
		flush->occupants[ *number = flush->occupant_count++] = account;
	return (uint16_t)*number;
}

static void number_slices(const struct queue_log *log, const struct accounts *accounts, struct flush *flush)
{
	for (uint64_t i = log->first_needed; i < log->slices.count; i++) {
		const struct logged_slice *slice = RING_AT(&log->slices, i);

		flush->numbers[i - log->first_needed] = number_of(accounts, flush, slice->account);
		flush->ns[i - log->first_needed] = slice->ns;
	}
	for (size_t i = 0; i < log->wait_count; i++)
		flush->tail_numbers[i] = number_of(accounts, flush, log->waits[i].tail_account);
}

static void link_waits(struct queue_log *log, const struct accounts *accounts, struct flush *flush)
{
	for (size_t i = 0; i < log->wait_count; i++) {
		struct deferred_wait *wait = &log->waits[i];
		size_t *number = &account_at(accounts, wait->account)->share_index;

		if (*number < flush->waiter_count &&
		    log->waits[flush->latest[*number] - 1].account == wait->account)
			wait->next = flush->latest[*number];
		else
			*number = flush->waiter_count++;
		flush->latest[*number] = (uint32_t)i + 1;
	}
}

/* Waits that overlap a lot are cheaper to count for each slice than to add one by one. */
static void sum_waits(const struct queue_log *log, struct flush *flush, uint32_t latest)
{
	uint64_t base = log->first_needed, length = log->slices.count - base, covered = 0;
	int64_t depth = 0;

	for (uint32_t i = latest; i; i = log->waits[i - 1].next)
		covered += log->waits[i - 1].end - log->waits[i - 1].first;
	for (uint32_t i = latest; i; i = log->waits[i - 1].next) {
		uint64_t first = log->waits[i - 1].first - base, end = log->waits[i - 1].end - base;

		flush->sums[flush->numbers[first - 1]] += log->waits[i - 1].head_ns;
		flush->sums[flush->tail_numbers[i - 1]] += log->waits[i - 1].tail_ns;
		if (covered > 2 * length) {
			flush->steps[first]++;
			flush->steps[end]--;
			continue;
		}
		for (uint64_t slice = first; slice < end; slice++)
			flush->sums[flush->numbers[slice]] += flush->ns[slice];
	}
	if (covered <= 2 * length)
		return;
	for (uint64_t slice = 0; slice < length; slice++)
		flush->sums[flush->numbers[slice]] +=
			(uint64_t)(depth += flush->steps[slice]) * flush->ns[slice];
	memset(flush->steps, 0, (length + 1) * sizeof(*flush->steps));
}

void queue_log_flush(struct queue_log *log, struct accounts *accounts)
{
	SCOPED(free) struct flush *flush = log->wait_count ? calloc(1, sizeof(*flush)) : NULL;

	accounts->model->out_of_memory |= log->wait_count && !flush;
	if (flush) {
		number_slices(log, accounts, flush);
		link_waits(log, accounts, flush);
	}
	for (size_t waiter = 0; flush && waiter < flush->waiter_count; waiter++) {
		struct account *account = account_at(accounts, log->waits[flush->latest[waiter] - 1].account);

		sum_waits(log, flush, flush->latest[waiter]);
		for (size_t i = 0; i < flush->occupant_count; flush->sums[i++] = 0)
			if (flush->sums[i])
				accounts_add_to(accounts, &account->culprits, flush->occupants[i],
						flush->sums[i]);
	}
	log->wait_count = 0;
	log->first_needed = log->slices.count;
}

void queue_log_release(struct queue_log *log)
{
	free(log->slices.items);
	free(log->waits);
}
