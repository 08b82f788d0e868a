/* What a long capture has to find out or forget by itself, since no event tells it. */
#include <sys/wait.h>

#include "base/clock.h"
#include "capture/streams.h"
#include "capture/task_lost_frees.h"
#include "script.h"
#include "unit.h"

static void describe(struct model *model, int32_t tid, uint32_t affinity)
{
	script_task(model, 1, 0, EVENT_DESCRIBE, tid, "task",
		    (struct task_info){ .pid = tid, .affinity = affinity });
}

TEST(affinities_that_no_task_has_are_dropped_and_other_strings_are_not)
{
	struct affinities affinities = { 0 };
	struct model model = { 0 };
	uint32_t foreign = string_pool_intern(&model.strings, "0", 1);
	uint32_t used = affinities_intern(&affinities, &model.strings, &(uint64_t){ 6 }, 64);

	describe(&model, 7, used);
	for (uint64_t round = 0, mask = 1; round < 20; round++) {
		for (int i = 0; i < 2000; i++, mask++)
			assert_int_not_equal(affinities_intern(&affinities, &model.strings, &mask, 64), 0);
		affinities_forget(&affinities, &model);
		assert_in_range(model.strings.count, 2000, 4002);
	}
	assert_string_equal(string_pool_get(&model.strings, foreign), "0");
	assert_string_equal(string_pool_get(&model.strings, used), "1-2");
	affinities_release(&affinities);
	model_release(&model);
}

TEST(a_task_whose_free_was_lost_ends_and_a_zombie_does_not)
{
	struct sorter sorter = { 0 };
	struct model model = { 0 };
	struct task_decoder decoder = { .sorter = &sorter, .model = &model };
	struct lost_frees lost;
	pid_t children[2];

	lost_frees_init(&lost, &model);
	for (size_t i = 0; i < 2; i++) {
		if (!(children[i] = fork()))
			_exit(0);
		describe(&model, children[i], 0);
	}
	REQUIRE(waitpid(children[0], NULL, 0) > 0);
	for (uint64_t round = 1; round <= 3; round++) {
		script_waking(&model, round * 10 * NS_PER_S, 0, getpid(), 0);
		lost_frees_find(&lost, &decoder, round == 1, model.now);
		sorter_drain(&sorter, UINT64_MAX, model_consume, &model);
		assert_int_equal(model_find_task(&model, children[0]) != NULL, round == 1);
	}
	assert_true(model_find_task(&model, children[1]) && model_find_task(&model, getpid()));
	assert_int_equal(ledger_get(&model.ledger, LEFT_OUT_TASK_ENDS), 1);
	waitpid(children[1], NULL, 0);
	sorter_release(&sorter);
	model_release(&model);
}

TEST(a_last_slice_that_a_later_event_contradicts_is_a_gap)
{
	static const struct {
		struct event later;
		enum task_kind holder;
	} cpus[] = {
		{ { .kind = EVENT_RUNNING, .tid = 10 }, TASK_THREAD },
		{ { .kind = EVENT_RUNNING, .tid = 99 }, TASK_LOST },
		{ { .kind = EVENT_SWITCH, .tid = 99, .sw.prev_tid = 12 }, TASK_THREAD },
		{ { .kind = EVENT_SWITCH, .tid = 13, .sw.prev_tid = 99 }, TASK_LOST },
		{ { .kind = EVENT_LOSS, .flags = EVENT_GAP }, TASK_THREAD },
	};
	struct sorter sorter = { 0 };
	struct model model = { 0 };
	const struct streams streams = { .sorter = &sorter, .count = sizeof(cpus) / sizeof(*cpus) };

	for (uint16_t cpu = 0; cpu < streams.count; cpu++) {
		script_switch(&model, 10, cpu, 0, 0, 10 + cpu);
		sorter_push(&sorter, LANE_FIRST_CPU + cpu,
			    &(struct event){ .kind = EVENT_WAKING, .tid = 98 });
		sorter_push(&sorter, LANE_FIRST_CPU + cpu, &cpus[cpu].later);
		sorter_push(&sorter, LANE_FIRST_CPU + cpu,
			    &(struct event){ .kind = EVENT_RUNNING, .tid = 97 });
	}
	streams_check_last_slices(&streams, &model);
	for (uint16_t cpu = 0; cpu < streams.count; cpu++)
		assert_int_equal(model_current(&model, cpu)->kind, cpus[cpu].holder);
	assert_int_equal(ledger_get(&model.ledger, LEFT_OUT_SWITCHES), 2);
	sorter_release(&sorter);
	model_release(&model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(affinities_that_no_task_has_are_dropped_and_other_strings_are_not),
		cmocka_unit_test(a_task_whose_free_was_lost_ends_and_a_zombie_does_not),
		cmocka_unit_test(a_last_slice_that_a_later_event_contradicts_is_a_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
