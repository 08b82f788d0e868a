#include <sched.h>
#include <semaphore.h>

#include "base/clock.h"
#include "symbols/timed_call.h"
#include "unit.h"

#define FOR_EVER (1000 * NS_PER_S)

struct test_errand {
	struct errand errand;
	sem_t *gate; /* It hangs until this is posted. Can be NULL. */
};

static void pass_gate(struct errand *errand)
{
	sem_t *gate = ((struct test_errand *)errand)->gate;

	if (gate)
		sem_wait(gate);
}

static void discard(struct errand *errand)
{
	free(errand);
}

static bool send_to(struct errands *errands, uint64_t place, sem_t *gate, uint64_t timeout)
{
	struct test_errand *errand = calloc(1, sizeof(*errand));

	REQUIRE(errand);
	errand->errand.run = pass_gate;
	errand->errand.discard = discard;
	errand->errand.places[0] = place;
	errand->gate = gate;
	if (!errands_run(errands, &errand->errand, timeout))
		return false; // NOLINT(clang-analyzer-unix.Malloc)
	free(errand);
	return true;
}

static void end_hangs(struct errands *errands, sem_t *gate, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sem_post(gate);
	while (errands->abandoned) {
		free(errands_take_late(errands));
		sched_yield();
	}
}

TEST(only_errands_that_still_hang_count_against_the_limit)
{
	struct ledger ledger = { 0 };
	struct errands errands = { .ledger = &ledger };
	sem_t gate;

	sem_init(&gate, 0, 0);
	for (int pid = 1; pid <= MOST_STUCK_ERRANDS; pid++) {
		assert_true(send_to(&errands, PLACE_DEVICE(1), NULL, FOR_EVER));
		assert_false(send_to(&errands, PLACE_PROCESS(pid), &gate, 1));
	}
	assert_false(send_to(&errands, PLACE_DEVICE(1), NULL, FOR_EVER));
	end_hangs(&errands, &gate, MOST_STUCK_ERRANDS);
	assert_true(send_to(&errands, PLACE_PROCESS(1), NULL, FOR_EVER));
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_TIMED_OUT), MOST_STUCK_ERRANDS);
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_SKIPPED), 1);
}

TEST(a_hung_place_takes_one_thread_and_spares_the_others)
{
	struct ledger ledger = { 0 };
	struct errands errands = { .ledger = &ledger };
	sem_t gate;

	sem_init(&gate, 0, 0);
	assert_false(send_to(&errands, PLACE_DEVICE(7), &gate, 1));
	for (int i = 0; i < 1000; i++)
		assert_false(send_to(&errands, PLACE_DEVICE(7), &gate, FOR_EVER));
	assert_true(send_to(&errands, PLACE_PROCESS(7), NULL, FOR_EVER));
	end_hangs(&errands, &gate, 1);
	assert_true(send_to(&errands, PLACE_DEVICE(7), NULL, FOR_EVER));
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_TIMED_OUT), 1);
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_SKIPPED), 1000);
}

TEST(nothing_is_waited_for_beyond_the_deadline)
{
	struct errands errands = { .deadline = clock_ns(CLOCK_MONOTONIC) + 10 * NS_PER_MS };
	sem_t gate;

	sem_init(&gate, 0, 0);
	assert_false(send_to(&errands, PLACE_PROCESS(1), &gate, FOR_EVER));
	assert_false(send_to(&errands, PLACE_PROCESS(2), NULL, FOR_EVER));
	end_hangs(&errands, &gate, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_errands_that_still_hang_count_against_the_limit),
		cmocka_unit_test(a_hung_place_takes_one_thread_and_spares_the_others),
		cmocka_unit_test(nothing_is_waited_for_beyond_the_deadline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
