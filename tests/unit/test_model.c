#include <inttypes.h>
#include <sched.h>

#include "script.h"
#include "unit.h"

/* The model, and what it has told its observer about real threads, as text. */
struct story {
	struct model model;
	char text[1024];
};

#define TELL(story, ...)                                                                                     \
	snprintf(strchr((story)->text, '\0'), sizeof((story)->text) - strlen((story)->text), __VA_ARGS__)

static void on_span(void *context, const struct state_span *span)
{
	struct story *story = context;

	if (span->task->kind == TASK_THREAD && (span->end > span->start || span->wakeup))
		TELL(story, "%d:%c%" PRIu64 "-%" PRIu64 " ", span->task->tid, "?XRSD"[span->state],
		     span -> start, span -> end);
}

static void on_event(void *context, const struct event *event, struct task *task)
{
	struct story *story = context;

	if (event->kind == EVENT_FREE)
		TELL(story, "free(%s) ", task->comm.text);
	else if (event->kind == EVENT_THROTTLED)
		TELL(story, "throttled(%d,%" PRIu64 ") ", task->tid, event->throttled.ns);
}

static int set_up(void **state)
{
	struct story *story = calloc(1, sizeof(*story));

	REQUIRE(story);
	model_observe(&story->model,
		      &(struct observer){ .context = story, .on_event = on_event, .on_span = on_span });
	*state = story;
	return 0;
}

static int tear_down(void **state)
{
	model_release(*state);
	free(*state);
	return 0;
}

#define ASSERT_STORY(expected) assert_string_equal(((struct story *)*state)->text, expected)

TEST(a_thread_runs_sleeps_waits_and_runs_on_any_cpu)
{
	script_switch(*state, 10, 900, 0, 0, 7);
	script_switch(*state, 20, 900, 7, SWITCH_BLOCKED, 0);
	script_waking(*state, 30, 0, 7, 0);
	script_switch(*state, 35, 0, 0, 0, 7);
	model_finish(*state, 50);
	ASSERT_STORY("7:X10-20 7:D20-30 7:R30-35 7:X35-50 ");
}

TEST(a_wakeup_before_the_switch_out_starts_the_wait)
{
	script_switch(*state, 10, 0, 0, 0, 7);
	script_waking(*state, 19, 1, 7, 0);
	script_switch(*state, 20, 0, 7, SWITCH_SLEEPING, 0);
	script_switch(*state, 90, 0, 0, 0, 7);
	ASSERT_STORY("7:X10-20 7:S20-20 7:R20-90 ");
}

TEST(a_wakeup_that_cancelled_a_sleep_does_not_end_a_later_one)
{
	script_switch(*state, 10, 0, 0, 0, 7);
	script_waking(*state, 11, 1, 7, 0);
	script_switch(*state, 20, 0, 7, SWITCH_SLEEPING, 0);
	script_waking(*state, 80, 1, 7, 0);
	script_switch(*state, 90, 0, 0, 0, 7);
	ASSERT_STORY("7:X10-20 7:S20-80 7:R80-90 ");
}

TEST(a_sleeper_that_is_moved_still_sleeps)
{
	script_switch(*state, 10, 0, 0, 0, 7);
	script_waking(*state, 11, 1, 7, 0);
	script_switch(*state, 20, 0, 7, SWITCH_SLEEPING, 0);
	script_event(*state, (struct event){ .time = 30, .kind = EVENT_MIGRATE, .tid = 7, .migrate.to = 1 });
	script_waking(*state, 80, 1, 7, 0);
	script_switch(*state, 90, 1, 0, 0, 7);
	ASSERT_STORY("7:X10-20 7:S20-80 7:R80-90 ");
}

TEST(nobody_is_billed_for_a_gap)
{
	script_switch(*state, 10, 0, 8, SWITCH_PREEMPTED, 7);
	script_gap(*state, 20, 0, 5);
	script_task(*state, 30, 0, EVENT_RENAME, 7, "renamed", (struct task_info){ .actor = 7 });
	script_switch(*state, 90, 0, 9, SWITCH_SLEEPING, 8);
	script_waking(*state, 95, 0, 9, 0);
	script_waking(*state, 100, 0, 7, 0);
	model_finish(*state, 100);
	ASSERT_STORY("7:X10-20 8:?10-90 9:S90-95 7:?20-100 8:X90-100 9:R95-100 ");
}

TEST(a_missed_switch_voids_only_the_slice_that_it_would_have_ended)
{
	script_switch(*state, 10, 0, 8, SWITCH_SLEEPING, 7);
	script_switch(*state, 90, 0, 0, 0, 9);
	script_waking(*state, 100, 0, 8, 0);
	ASSERT_STORY("8:S10-100 ");
	assert_int_equal(((struct model *)*state)->missed_switches, 1);
}

TEST(a_second_wakeup_shows_that_the_first_wait_was_none)
{
	script_waking(*state, 10, 0, 7, 0);
	script_waking(*state, 90, 0, 7, 0);
	script_switch(*state, 95, 0, 0, 0, 7);
	ASSERT_STORY("7:?10-90 7:R90-95 ");
}

TEST(a_late_free_does_not_end_the_tids_next_owner)
{
	script_task(*state, 10, 0, EVENT_NEW_TASK, 7, "first", (struct task_info){ .start_time = 1 });
	script_switch(*state, 10, 0, 0, 0, 7);
	script_switch(*state, 20, 0, 7, SWITCH_DEAD, 0);
	script_task(*state, 30, 0, EVENT_NEW_TASK, 7, "second", (struct task_info){ .start_time = 2 });
	script_task(*state, 40, 0, EVENT_FREE, 7, NULL, (struct task_info){ .start_time = 1 });
	ASSERT_STORY("7:X10-20 free(first) ");
	assert_non_null(model_find_task(*state, 7));
}

TEST(a_main_thread_is_freed_after_its_other_threads)
{
	script_task(*state, 10, 0, EVENT_DESCRIBE, 8, "worker", (struct task_info){ .pid = 7 });
	script_task(*state, 10, 0, EVENT_DESCRIBE, 7, "main", (struct task_info){ .pid = 7 });
	script_task(*state, 20, 0, EVENT_FREE, 7, NULL, (struct task_info){ 0 });
	script_task(*state, 30, 0, EVENT_FREE, 8, NULL, (struct task_info){ 0 });
	ASSERT_STORY("free(worker) free(main) ");
}

TEST(an_exec_from_a_secondary_thread_hands_over_without_a_gap)
{
	struct model *model = *state;

	script_task(model, 10, 0, EVENT_DESCRIBE, 8, "worker", (struct task_info){ .pid = 7 });
	script_switch(model, 10, 0, 0, 0, 8);
	script_task(model, 15, 1, EVENT_EXIT, 7, NULL, (struct task_info){ 0 });
	script_task(model, 20, 0, EVENT_RENAME, 7, "program", (struct task_info){ .actor = 7 });
	script_switch(model, 30, 0, 7, SWITCH_SLEEPING, 0);
	ASSERT_STORY("8:X10-20 7:X20-30 ");
	assert_int_equal(model->missed_switches, 0);
}

TEST(a_missed_switch_to_the_main_thread_is_no_exec)
{
	struct model *model = *state;

	script_task(model, 10, 0, EVENT_DESCRIBE, 8, "worker", (struct task_info){ .pid = 7 });
	script_switch(model, 10, 0, 0, 0, 8);
	script_switch(model, 30, 0, 7, SWITCH_SLEEPING, 0);
	assert_int_equal(model_find_task(model, 8)->state, STATE_UNKNOWN);
	assert_int_equal(model->missed_switches, 1);
}

static void run_with_clock(struct model *model, uint64_t time, int32_t tid, uint64_t clock)
{
	script_event(model, (struct event){ .time = time,
					    .kind = EVENT_THROTTLE_CLOCK,
					    .tid = tid,
					    .throttle_clock = { clock, 3 } });
	script_switch(model, time, 0, TID_UNKNOWN, SWITCH_RUNNABLE, tid);
}

TEST(a_throttled_period_is_charged_to_the_waits_that_overlap_it)
{
	run_with_clock(*state, 10, 7, 5000); /* From before the capture. */
	script_switch(*state, 20, 0, 7, SWITCH_RUNNABLE, 0);
	script_waking(*state, 70, 0, 8, 0);
	run_with_clock(*state, 100, 7, 5075);
	run_with_clock(*state, 110, 8, 5075);
	run_with_clock(*state, 120, 7, 5075);
	ASSERT_STORY(
		"7:X10-20 throttled(7,75) 7:R20-100 throttled(8,30) 7:X100-110 8:R70-110 8:X110-120 7:R110-120 ");
}

TEST(a_slow_throttle_clock_is_stretched_to_the_refill_of_the_quota)
{
	static const struct {
		uint64_t jump;
		const char *told;
	} cases[] = {
		{ 30, "throttled(7,80) " },   /* The first refill after the start. */
		{ 120, "throttled(7,180) " }, /* A debt took a second one. */
		{ 200, "throttled(7,200) " }, /* The next refill has not come, so something else ended it. */
	};
	struct story *story = *state;
	uint64_t clock = 5000, time = 10;

	run_with_clock(*state, time, 7, clock);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		script_switch(*state, time += 10, 0, 7, SWITCH_RUNNABLE, 8);
		story->text[0] = '\0';
		script_event(*state, (struct event){ .time = time += 230,
						     .kind = EVENT_THROTTLE_START,
						     .throttle_start = {
							     .ago = 230, .to_refill = 80, .period = 100 } });
		run_with_clock(*state, time, 7, clock += cases[i].jump);
		assert_memory_equal(story->text, cases[i].told, strlen(cases[i].told));
	}
}

int main(void)
{
#define MODEL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		MODEL_TEST(a_thread_runs_sleeps_waits_and_runs_on_any_cpu),
		MODEL_TEST(a_wakeup_before_the_switch_out_starts_the_wait),
		MODEL_TEST(a_wakeup_that_cancelled_a_sleep_does_not_end_a_later_one),
		MODEL_TEST(a_sleeper_that_is_moved_still_sleeps),
		MODEL_TEST(a_slow_throttle_clock_is_stretched_to_the_refill_of_the_quota),
		MODEL_TEST(nobody_is_billed_for_a_gap),
		MODEL_TEST(a_missed_switch_voids_only_the_slice_that_it_would_have_ended),
		MODEL_TEST(a_second_wakeup_shows_that_the_first_wait_was_none),
		MODEL_TEST(a_late_free_does_not_end_the_tids_next_owner),
		MODEL_TEST(a_main_thread_is_freed_after_its_other_threads),
		MODEL_TEST(an_exec_from_a_secondary_thread_hands_over_without_a_gap),
		MODEL_TEST(a_missed_switch_to_the_main_thread_is_no_exec),
		MODEL_TEST(a_throttled_period_is_charged_to_the_waits_that_overlap_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
