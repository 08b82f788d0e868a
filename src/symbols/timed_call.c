#include "symbols/timed_call.h"

#include <pthread.h>

#include "base/clock.h"

enum errand_state {
	ERRAND_RUNNING,
	ERRAND_ENDED,
	ERRAND_ORPHANED
};

static void *run_errand(void *argument)
{
	struct errand *errand = argument;

	errand->run(errand);
	if (atomic_exchange(&errand->state, ERRAND_ENDED) == ERRAND_ORPHANED)
		errand->discard(errand);
	return NULL;
}

static bool may_start(const struct errands *errands, const struct errand *errand)
{
	size_t stuck = 0;

	for (const struct errand *other = errands->abandoned; other; other = other->next) {
		uint64_t at = other->at;

		if (other->state != ERRAND_RUNNING)
			continue;
		if (at && (at == errand->places[0] || at == errand->places[1]))
			return false;
		stuck++;
	}
	return stuck < MOST_STUCK_ERRANDS;
}

bool errands_run(struct errands *errands, struct errand *errand, uint64_t timeout_ns)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), last = errands->deadline;
	uint64_t end = last && last < now + timeout_ns ? last : now + timeout_ns;
	struct timespec deadline = clock_timespec(end);
	pthread_t thread;

	errand->at = errand->places[0];
	if (end <= now || !may_start(errands, errand) ||
	    pthread_create(&thread, NULL, run_errand, errand) != 0) {
		ledger_add(errands->ledger, LEFT_OUT_STACK_READS_SKIPPED, 1);
		errand->discard(errand);
		return false;
	}
	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
		return true;
	pthread_detach(thread);
	if (errand->state == ERRAND_ENDED)
		return true;
	ledger_add(errands->ledger, LEFT_OUT_STACK_READS_TIMED_OUT, 1);
	errand->next = errands->abandoned;
	errands->abandoned = errand;
	return false;
}

struct errand *errands_take_late(struct errands *errands)
{
	for (struct errand **link = &errands->abandoned; *link; link = &(*link)->next) {
		struct errand *errand = *link;

		if (errand->state == ERRAND_ENDED) {
			*link = errand->next;
			return errand;
		}
	}
	return NULL;
}

void errands_release(struct errands *errands)
{
	while (errands->abandoned) {
		struct errand *errand = errands->abandoned;

		errands->abandoned = errand->next;
		if (atomic_exchange(&errand->state, ERRAND_ORPHANED) == ERRAND_ENDED)
			errand->discard(errand);
	}
}
