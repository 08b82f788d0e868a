/* What the model still knows of thread 7, on CPU 0, when another CPU drops events. */
#include <inttypes.h>

#include "script.h"
#include "unit.h"

enum {
	SUBJECT = 7,
	HOG = 8,
	OTHER = 9
};

/* The model, and the spans that the subject has spent off its CPU, as text. */
struct story {
	struct model model;
	char text[256];
};

static void on_span(void *context, const struct state_span *span)
{
	struct story *story = context;
	size_t length = strlen(story->text);

	if (span->task->tid == SUBJECT && span->state != STATE_RUNNING && span->end > span->start)
		snprintf(story->text + length, sizeof(story->text) - length, "%c%" PRIu64 "-%" PRIu64 " ",
			 "?XRSD"[span->state], span -> start, span -> end);
}

/* The subject leaves CPU 0 to the hog at 20. */
static void begin(struct story *story, uint16_t left_in, const char *affinity)
{
	struct model *model = &story->model;
	uint32_t id = string_pool_intern(&model->strings, affinity, strlen(affinity));

	model_observe(model, &(struct observer){ .context = story, .on_span = on_span });
	script_task(model, 5, 0, EVENT_DESCRIBE, SUBJECT, "subject", (struct task_info){ .affinity = id });
	script_switch(model, 10, 0, 0, 0, SUBJECT);
	script_switch(model, 10, 1, 0, 0, OTHER);
	script_switch(model, 10, 2, 0, 0, OTHER + 1);
	script_switch(model, 20, 0, SUBJECT, left_in, HOG);
}

static void check(struct story *story, const char *expected)
{
	assert_string_equal(story->text, expected);
	model_release(&story->model);
	*story = (struct story){ 0 };
}

/* The CPU drops events for 10 ns, and then runs what it did before. */
static void lose(struct model *model, uint64_t time, uint16_t cpu)
{
	int32_t tid = model_current(model, cpu)->tid;

	script_gap(model, time, cpu, 1);
	script_switch(model, time + 10, cpu, TID_UNKNOWN, 0, tid);
}

static void migrate(struct model *model, uint64_t time, uint16_t from, uint16_t to)
{
	script_event(model, (struct event){ .time = time,
					    .kind = EVENT_MIGRATE,
					    .cpu = to,
					    .tid = SUBJECT,
					    .migrate = { .from = from, .to = to } });
}

static void wake(struct model *model, uint64_t time, uint16_t found_on, uint16_t context)
{
	script_event(model, (struct event){ .time = time,
					    .kind = EVENT_WAKING,
					    .tid = SUBJECT,
					    .waking = { .target_cpu = found_on, .context = context } });
}

static void find_asleep(struct model *model, uint64_t time, uint16_t cpu, uint32_t switches)
{
	script_event(model, (struct event){ .time = time,
					    .kind = EVENT_ASLEEP,
					    .cpu = cpu,
					    .tid = SUBJECT,
					    .sw = { .prev_state = SWITCH_BLOCKED, .switches = switches } });
}

TEST(a_wait_is_known_if_it_ends_on_its_cpu_and_that_lost_nothing)
{
	struct story story = { 0 };
	struct model *model = &story.model;

	begin(&story, SWITCH_PREEMPTED, "0-2");
	lose(model, 30, 1);
	script_switch(model, 500, 0, HOG, 0, SUBJECT);
	check(&story, "R20-500 ");

	begin(&story, SWITCH_PREEMPTED, "0-2");
	script_gap(model, 30, 1, 1);
	script_switch(model, 500, 0, HOG, 0, SUBJECT);
	check(&story, "R20-500 ");

	begin(&story, SWITCH_PREEMPTED, "0-2");
	lose(model, 30, 0);
	script_switch(model, 500, 0, HOG, 0, SUBJECT);
	check(&story, "?20-500 ");

	begin(&story, SWITCH_PREEMPTED, "0-2");
	lose(model, 30, 1);
	script_switch(model, 500, 2, OTHER + 1, 0, SUBJECT);
	check(&story, "?20-500 ");
}

TEST(a_cpu_that_idled_shows_that_the_thread_was_elsewhere_unless_it_was_throttled)
{
	for (int is_throttled = 0; is_throttled < 2; is_throttled++) {
		struct story story = { 0 };
		struct model *model = &story.model;

		begin(&story, SWITCH_PREEMPTED, "0-2");
		lose(model, 30, 1);
		script_switch(model, 100, 0, HOG, SWITCH_SLEEPING, 0);
		if (is_throttled)
			script_event(model,
				     (struct event){ .time = 500, .kind = EVENT_THROTTLED, .tid = SUBJECT });
		script_switch(model, 500, 0, 0, 0, SUBJECT);
		check(&story, is_throttled ? "R20-500 " : "?20-500 ");
	}
}

TEST(a_migration_vouches_for_a_wait_only_if_it_finds_the_thread_where_it_was)
{
	for (uint16_t from = 0; from < 2; from++) {
		struct story story = { 0 };
		struct model *model = &story.model;

		begin(&story, SWITCH_PREEMPTED, "0-2");
		lose(model, 30, 1);
		migrate(model, 100, from, 2);
		lose(model, 200, 0);
		script_switch(model, 500, 2, OTHER + 1, 0, SUBJECT);
		check(&story, from ? "?20-500 " : "R20-500 ");
	}
}

TEST(an_open_wait_is_known_if_the_thread_may_not_run_where_events_were_lost)
{
	static const char *const cases[][2] = { { "0", "R20-500 " },   { "0,2-900", "R20-500 " },
						{ "0-2", "?20-500 " }, { "0,1", "?20-500 " },
						{ "2", "?20-500 " },   { "", "?20-500 " },
						{ "0x", "?20-500 " } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct story story = { 0 };

		begin(&story, SWITCH_PREEMPTED, cases[i][0]);
		script_gap(&story.model, 30, 1, 1);
		model_finish(&story.model, 500);
		check(&story, cases[i][1]);
	}
}

TEST(a_sleep_is_known_if_its_wakeup_finds_it_on_its_cpu_and_that_lost_nothing)
{
	static const struct {
		uint16_t lossy, found_on, context;
		const char *expected;
	} cases[] = { { 1, 0, 0, "S20-500 " },
		      { 1, 1, 0, "?20-500 " },
		      { 1, 2, 0, "?20-500 " },
		      { 0, 0, 0, "?20-500 " },
		      { 1, 0, WAKE_UNKNOWN, "?20-500 " } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct story story = { 0 };

		begin(&story, SWITCH_SLEEPING, "0-2");
		lose(&story.model, 30, cases[i].lossy);
		wake(&story.model, 500, cases[i].found_on, cases[i].context);
		check(&story, cases[i].expected);
	}
}

TEST(a_sleep_whose_wakeup_may_be_lost_is_unknown_even_for_a_pinned_thread)
{
	struct story story = { 0 };

	begin(&story, SWITCH_SLEEPING, "0");
	lose(&story.model, 30, 1);
	script_switch(&story.model, 500, 0, HOG, 0, SUBJECT);
	check(&story, "?20-500 ");

	begin(&story, SWITCH_SLEEPING, "0");
	lose(&story.model, 30, 1);
	model_finish(&story.model, 500);
	check(&story, "?20-500 ");
}

TEST(finding_a_thread_asleep_vouches_for_its_sleep_or_begins_another)
{
	static const struct {
		uint16_t lossy;
		uint32_t before, after;
		const char *expected;
	} cases[] = { { 1, 0, 5, "D20-500 " },
		      { 1, 0, 0, "?20-100 D100-500 " },
		      { 0, 0, 5, "?20-100 D100-500 " },
		      { 0, 5, 5, "D20-500 " },
		      { 0, 5, 6, "?20-100 D100-500 " } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct story story = { 0 };

		begin(&story, SWITCH_BLOCKED, "0-2");
		find_asleep(&story.model, 25, 0, cases[i].before);
		lose(&story.model, 30, cases[i].lossy);
		find_asleep(&story.model, 100, 0, cases[i].after);
		model_finish(&story.model, 500);
		check(&story, cases[i].expected);
	}
}

TEST(a_thread_is_not_found_asleep_while_it_is_known_to_wait_or_is_dead)
{
	struct story story = { 0 };

	begin(&story, SWITCH_PREEMPTED, "0-2");
	find_asleep(&story.model, 100, 0, 1);
	model_finish(&story.model, 500);
	check(&story, "R20-500 ");

	begin(&story, SWITCH_DEAD, "0-2");
	lose(&story.model, 30, 1);
	find_asleep(&story.model, 100, 0, 1);
	model_finish(&story.model, 500);
	check(&story, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_is_known_if_it_ends_on_its_cpu_and_that_lost_nothing),
		cmocka_unit_test(
			a_cpu_that_idled_shows_that_the_thread_was_elsewhere_unless_it_was_throttled),
		cmocka_unit_test(a_migration_vouches_for_a_wait_only_if_it_finds_the_thread_where_it_was),
		cmocka_unit_test(an_open_wait_is_known_if_the_thread_may_not_run_where_events_were_lost),
		cmocka_unit_test(a_sleep_is_known_if_its_wakeup_finds_it_on_its_cpu_and_that_lost_nothing),
		cmocka_unit_test(a_sleep_whose_wakeup_may_be_lost_is_unknown_even_for_a_pinned_thread),
		cmocka_unit_test(finding_a_thread_asleep_vouches_for_its_sleep_or_begins_another),
		cmocka_unit_test(a_thread_is_not_found_asleep_while_it_is_known_to_wait_or_is_dead),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
