#include "symbols/timed_call.h"

#include <pthread.h>

#include "base/clock.h"

enum timed_call_state {
	TIMED_CALL_RUNNING,
	TIMED_CALL_ENDED,
	TIMED_CALL_ORPHANED
};

void timed_call_end(struct timed_call *call)
{
	if (atomic_exchange(&call->state, TIMED_CALL_ENDED) == TIMED_CALL_ORPHANED)
		call->discard(call);
}

static void *run_call(void *argument)
{
	struct timed_call *call = argument;

	call->run(call);
	timed_call_end(call);
	return NULL;
}

static bool may_start(const struct timed_calls *calls, const struct timed_call *call)
{
	size_t stuck = 0;

	for (const struct timed_call *other = calls->abandoned; other; other = other->next) {
		uint64_t at = other->at;

		if (other->state != TIMED_CALL_RUNNING)
			continue;
		if (at && (at == call->places[0] || at == call->places[1]))
			return false;
		stuck++;
	}
	return stuck < MOST_STUCK_CALLS;
}

uint64_t timed_calls_admit(const struct timed_calls *calls, const struct timed_call *call,
			   uint64_t timeout_ns)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC), last = calls->deadline;
	uint64_t end = last && last < now + timeout_ns ? last : now + timeout_ns;

	return end > now && may_start(calls, call) ? end : 0;
}

void timed_calls_abandon(struct timed_calls *calls, struct timed_call *call)
{
	ledger_add(calls->ledger, LEFT_OUT_STACK_READS_TIMED_OUT, 1);
	call->next = calls->abandoned;
	calls->abandoned = call;
}

bool timed_calls_run(struct timed_calls *calls, struct timed_call *call, uint64_t timeout_ns)
{
	uint64_t end = timed_calls_admit(calls, call, timeout_ns);
	struct timespec deadline = clock_timespec(end);
	pthread_t thread;

	call->at = call->places[0];
	if (!end || pthread_create(&thread, NULL, run_call, call) != 0) {
		ledger_add(calls->ledger, LEFT_OUT_STACK_READS_SKIPPED, 1);
		call->discard(call);
		return false;
	}
	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
		return true;
	pthread_detach(thread);
	if (call->state == TIMED_CALL_ENDED)
		return true;
	timed_calls_abandon(calls, call);
	return false;
}

struct timed_call *timed_calls_take_late(struct timed_calls *calls)
{
	for (struct timed_call **link = &calls->abandoned; *link; link = &(*link)->next) {
		struct timed_call *call = *link;

		if (call->state == TIMED_CALL_ENDED) {
			*link = call->next;
			return call;
		}
	}
	return NULL;
}

void timed_calls_release(struct timed_calls *calls)
{
	while (calls->abandoned) {
		struct timed_call *call = calls->abandoned;

		calls->abandoned = call->next;
		if (atomic_exchange(&call->state, TIMED_CALL_ORPHANED) == TIMED_CALL_ENDED)
			call->discard(call);
	}
}
