#include <sched.h>
#include <semaphore.h>

#include "base/clock.h"
#include "symbols/timed_call.h"
#include "unit.h"

#define FOR_EVER (1000 * NS_PER_S)

struct test_call {
	struct timed_call call;
	sem_t *gate; /* It hangs until this is posted. Can be NULL. */
};

static void pass_gate(struct timed_call *call)
{
	sem_t *gate = ((struct test_call *)call)->gate;

	if (gate)
		sem_wait(gate);
}

static void discard(struct timed_call *call)
{
	free(call);
}

static bool send_to(struct timed_calls *calls, uint64_t place, sem_t *gate, uint64_t timeout)
{
	struct test_call *call = calloc(1, sizeof(*call));

	REQUIRE(call);
	call->call.run = pass_gate;
	call->call.discard = discard;
	call->call.places[0] = place;
	call->gate = gate;
	if (!timed_calls_run(calls, &call->call, timeout))
		return false; // NOLINT(clang-analyzer-unix.Malloc)
	free(call);
	return true;
}

static void end_hangs(struct timed_calls *calls, sem_t *gate, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sem_post(gate);
	while (calls->abandoned) {
		free(timed_calls_take_late(calls));
		sched_yield();
	}
}

TEST(only_calls_that_still_hang_count_against_the_limit)
{
	struct ledger ledger = { 0 };
	struct timed_calls calls = { .ledger = &ledger };
	sem_t gate;

	sem_init(&gate, 0, 0);
	for (int pid = 1; pid <= MOST_STUCK_CALLS; pid++) {
		assert_true(send_to(&calls, PLACE_DEVICE(1), NULL, FOR_EVER));
		assert_false(send_to(&calls, PLACE_PROCESS(pid), &gate, 1));
	}
	assert_false(send_to(&calls, PLACE_DEVICE(1), NULL, FOR_EVER));
	end_hangs(&calls, &gate, MOST_STUCK_CALLS);
	assert_true(send_to(&calls, PLACE_PROCESS(1), NULL, FOR_EVER));
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_TIMED_OUT), MOST_STUCK_CALLS);
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_SKIPPED), 1);
}

TEST(a_hung_place_takes_one_thread_and_spares_the_others)
{
	struct ledger ledger = { 0 };
	struct timed_calls calls = { .ledger = &ledger };
	sem_t gate;

	sem_init(&gate, 0, 0);
	assert_false(send_to(&calls, PLACE_DEVICE(7), &gate, 1));
	for (int i = 0; i < 1000; i++)
		assert_false(send_to(&calls, PLACE_DEVICE(7), &gate, FOR_EVER));
	assert_true(send_to(&calls, PLACE_PROCESS(7), NULL, FOR_EVER));
	end_hangs(&calls, &gate, 1);
	assert_true(send_to(&calls, PLACE_DEVICE(7), NULL, FOR_EVER));
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_TIMED_OUT), 1);
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_SKIPPED), 1000);
}

TEST(nothing_is_waited_for_beyond_the_deadline)
{
	struct timed_calls calls = { .deadline = clock_ns(CLOCK_MONOTONIC) + 10 * NS_PER_MS };
	sem_t gate;

	sem_init(&gate, 0, 0);
	assert_false(send_to(&calls, PLACE_PROCESS(1), &gate, FOR_EVER));
	assert_false(send_to(&calls, PLACE_PROCESS(2), NULL, FOR_EVER));
	end_hangs(&calls, &gate, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_calls_that_still_hang_count_against_the_limit),
		cmocka_unit_test(a_hung_place_takes_one_thread_and_spares_the_others),
		cmocka_unit_test(nothing_is_waited_for_beyond_the_deadline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
