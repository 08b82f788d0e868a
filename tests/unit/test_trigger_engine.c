/* When triggers fire and what they say, on schedules that are fed by hand. Times are in milliseconds. */
#include "base/clock.h"
#include "base/text.h"
#include "daemon/trigger_engine.h"
#include "script.h"
#include "unit.h"

#define MS(count) ((uint64_t)(count)*NS_PER_MS)

enum {
	SUBJECT = 7,
	OTHER = 8
};

struct fixture {
	struct model model;
	struct machine_info machine;
	struct trigger trigger;
	struct trigger_engine engine;
	struct sleep_facts facts; /* What the kernel would show of the subject's sleep. */
	uint64_t now;
	int looks;
	char log[1024];
};

static bool admit(void *context, size_t trigger, uint64_t time)
{
	return true;
}

static void fire(void *context, size_t trigger, const struct mark *mark)
{
	struct fixture *fixture = context;

	text_append(fixture->log, sizeof(fixture->log), "%s|", mark->text);
}

static uint64_t probe(void *context, uint16_t cpu)
{
	return ((struct fixture *)context)->now + 1;
}

static void give_facts(struct fixture *fixture, uint64_t time, uint16_t flags)
{
	struct sleep_facts *facts = malloc(sizeof(*facts));

	REQUIRE(facts);
	*facts = fixture->facts;
	facts->flags |= flags;
	script_event(&fixture->model,
		     (struct event){
			     .time = time, .kind = EVENT_SLEEP_FACTS, .tid = SUBJECT, .sleep_facts = facts });
}

static void take_sleepers(void *context, int32_t tid)
{
	struct fixture *fixture = context;

	fixture->looks++;
	give_facts(fixture, fixture->now, SLEEP_ONGOING);
}

static void begin(struct fixture *fixture, const char *spec)
{
	struct model *model = &fixture->model;

	*fixture = (struct fixture){ .machine = { .cpus = 2,
						  .features = FEATURE_SLEEP_FACTS | FEATURE_MIGRATIONS } };
	REQUIRE(trigger_parse(spec, &fixture->trigger, NULL) == 0);
	fixture->engine.triggers = &fixture->trigger;
	fixture->engine.count = 1;
	fixture->engine.listener =
		(struct trigger_engine_listener){ admit, fire, probe, take_sleepers, fixture };
	trigger_engine_begin(&fixture->engine, model, &fixture->machine);
	script_task(model, 1, 0, EVENT_DESCRIBE, SUBJECT, "subject", (struct task_info){ .pid = SUBJECT });
	script_task(model, 1, 0, EVENT_DESCRIBE, OTHER, "other", (struct task_info){ .pid = OTHER });
	script_switch(model, 1, 0, 0, 0, 0);
	script_switch(model, 1, 1, 0, 0, 0);
}

static void set_facts(struct fixture *fixture, enum sleep_kind kind, const char *object, uint16_t flags)
{
	fixture->facts = (struct sleep_facts){ .kind = (uint8_t)kind,
					       .flags = flags,
					       .syscall = SYSCALL_NONE,
					       .object = string_pool_intern(&fixture->model.strings, object,
									    strlen(object)) };
}

/* Sweeps every 10 ms, up to and including `to`. */
static void sweep(struct fixture *fixture, int from, int to)
{
	for (int time = from; time <= to; time += 10)
		trigger_engine_sweep(&fixture->engine, fixture->now = MS(time));
}

static void check(struct fixture *fixture, const char *expected)
{
	assert_string_equal(fixture->log, expected);
	trigger_engine_release(&fixture->engine);
	model_release(&fixture->model);
}

/* The subject sleeps from 10 ms on, while the other thread runs. */
static void fall_asleep(struct fixture *fixture)
{
	script_switch(&fixture->model, MS(9), 0, 0, 0, SUBJECT);
	script_switch(&fixture->model, MS(10), 0, SUBJECT, SWITCH_SLEEPING, OTHER);
}

TEST(a_wait_fires_unless_it_is_idle_and_a_named_cause_fires_even_then)
{
	static const char fired[] =
		"subject 7 waited 300 ms. Cause: socket (db:5432). For 300 ms of it, other 8 ran|";
	static const struct {
		const char *spec;
		uint16_t flags;
		const char *expected;
	} cases[] = { { "wait>100ms", SLEEP_CONNECTED, fired },
		      { "wait>100ms", SLEEP_SERVING, "" },
		      { "wait>400ms", SLEEP_CONNECTED, "" },
		      { "wait>100ms,cause=socket", SLEEP_SERVING, fired },
		      { "wait>100ms,cause=lock", SLEEP_CONNECTED, "" },
		      { "wait>100ms,comm=other", SLEEP_CONNECTED, "" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct fixture fixture;

		begin(&fixture, cases[i].spec);
		set_facts(&fixture, SLEEP_SOCKET, "db:5432", cases[i].flags);
		fall_asleep(&fixture);
		give_facts(&fixture, MS(310), 0);
		script_waking(&fixture.model, MS(310), 0, SUBJECT, 0);
		check(&fixture, cases[i].expected);
	}
}

TEST(a_wait_that_goes_on_fires_once_and_its_facts_are_taken_once)
{
	for (int is_idle = 0; is_idle < 2; is_idle++) {
		struct fixture fixture;

		begin(&fixture, "wait>100ms");
		set_facts(&fixture, SLEEP_SOCKET, "db:5432", is_idle ? SLEEP_SERVING : SLEEP_CONNECTED);
		fall_asleep(&fixture);
		sweep(&fixture, 20, 900);
		give_facts(&fixture, MS(910), 0);
		script_waking(&fixture.model, MS(910), 0, SUBJECT, 0);
		assert_int_equal(fixture.looks, 1);
		check(&fixture,
		      is_idle ? "" : "subject 7 has waited 110 ms so far. Cause: socket (db:5432)|");
	}
}

TEST(facts_are_taken_less_often_the_more_threads_there_are)
{
	struct fixture fixture;

	begin(&fixture, "wait>10ms");
	set_facts(&fixture, SLEEP_TIMER, "", 0);
	for (int32_t tid = 100; tid < 1970; tid++)
		script_task(&fixture.model, 1, 0, EVENT_DESCRIBE, tid, "idler",
			    (struct task_info){ .pid = tid });
	for (int time = 0; time < 5000; time += 50) {
		script_waking(&fixture.model, MS(time + 1), 0, SUBJECT, WAKE_HARD_IRQ | WAKE_TIMER);
		script_switch(&fixture.model, MS(time + 1), 0, 0, 0, SUBJECT);
		script_switch(&fixture.model, MS(time + 2), 0, SUBJECT, SWITCH_SLEEPING, 0);
		sweep(&fixture, time + 10, time + 50);
	}
	assert_in_range(fixture.looks, 8, 10);
	check(&fixture, "");
}

TEST(timeouts_on_one_lock_are_one_wait_but_separate_sleeps)
{
	for (int is_wait = 0; is_wait < 2; is_wait++) {
		struct fixture fixture;

		begin(&fixture, is_wait ? "wait>150ms" : "sleep>150ms,tid=7");
		fixture.facts = (struct sleep_facts){ .kind = SLEEP_LOCK,
						      .address = 0x1000,
						      .syscall = SYSCALL_NONE };
		fall_asleep(&fixture);
		for (int time = 110; time < 500; time += 100) {
			sweep(&fixture, time - 90, time - 10);
			give_facts(&fixture, MS(time), 0);
			script_waking(&fixture.model, MS(time), 1, SUBJECT, WAKE_HARD_IRQ | WAKE_TIMER);
			script_switch(&fixture.model, MS(time), 1, 0, 0, SUBJECT);
			script_switch(&fixture.model, MS(time) + 1, 1, SUBJECT, SWITCH_SLEEPING, 0);
		}
		check(&fixture, is_wait ? "subject 7 has waited 160 ms so far. Cause: lock (0x1000)|" : "");
	}
}

TEST(a_lock_that_is_retried_for_ever_fires_once)
{
	struct fixture fixture;

	begin(&fixture, "wait>100ms");
	fixture.facts =
		(struct sleep_facts){ .kind = SLEEP_LOCK, .address = 0x1000, .syscall = SYSCALL_NONE };
	fall_asleep(&fixture);
	for (int time = 15; time < 500; time += 5) {
		give_facts(&fixture, MS(time), 0);
		script_waking(&fixture.model, MS(time), 1, SUBJECT, WAKE_HARD_IRQ | WAKE_TIMER);
		script_switch(&fixture.model, MS(time), 1, 0, 0, SUBJECT);
		script_switch(&fixture.model, MS(time) + 1, 1, SUBJECT, SWITCH_SLEEPING, 0);
		sweep(&fixture, time, time);
	}
	check(&fixture, "subject 7 waited 105 ms. Cause: lock (0x1000)|");
}

TEST(a_hang_from_before_the_start_fires_though_its_own_cpu_keeps_losing_events)
{
	struct fixture fixture;
	struct event found = { .kind = EVENT_ASLEEP,
			       .tid = SUBJECT,
			       .sw = { .prev_state = SWITCH_BLOCKED, .switches = 3 } };

	begin(&fixture, "blocked>100ms");
	set_facts(&fixture, SLEEP_FILE, "/data/wal", 0);
	for (int time = 10; time < 300; time += 20) {
		script_gap(&fixture.model, MS(time - 5), 0, 1);
		script_switch(&fixture.model, found.time = MS(time), 0, TID_UNKNOWN, 0, OTHER);
		script_event(&fixture.model, found);
		sweep(&fixture, time, time + 10);
	}
	check(&fixture, "subject 7 has been blocked at least 110 ms so far. Cause: io (/data/wal)|");
}

TEST(a_wait_for_a_cpu_fires_though_another_cpu_loses_events)
{
	for (int is_wait = 0; is_wait < 2; is_wait++) {
		struct fixture fixture;

		begin(&fixture, is_wait ? "wait>100ms" : "latency>100ms");
		script_switch(&fixture.model, MS(9), 0, 0, 0, SUBJECT);
		script_switch(&fixture.model, MS(10), 0, SUBJECT, SWITCH_PREEMPTED, OTHER);
		script_gap(&fixture.model, MS(15), 1, 1);
		sweep(&fixture, 20, 500);
		script_switch(&fixture.model, MS(510), 0, OTHER, SWITCH_SLEEPING, SUBJECT);
		check(&fixture,
		      "subject 7 waited 500 ms on CPU 0. Cause: contention. other 8 (nice 0) held the CPU for 500 ms|");
	}
}

TEST(throttled_means_a_quota_and_the_cause_of_that_name_means_any_limit)
{
	for (int is_wait = 0; is_wait < 2; is_wait++) {
		struct fixture fixture;

		begin(&fixture, is_wait ? "wait>100ms,cause=throttled" : "throttled>100ms");
		script_switch(&fixture.model, MS(9), 0, 0, 0, SUBJECT);
		script_switch(&fixture.model, MS(10), 0, SUBJECT, SWITCH_PREEMPTED, 0);
		script_event(&fixture.model, (struct event){ .time = MS(210),
							     .kind = EVENT_THROTTLED,
							     .flags = THROTTLE_DEADLINE,
							     .tid = SUBJECT,
							     .throttled.ns = MS(200) });
		script_switch(&fixture.model, MS(210), 0, 0, 0, SUBJECT);
		check(&fixture,
		      is_wait ? "subject 7 waited 200 ms on CPU 0. Cause: throttled, for 200 ms, by its deadline budget|"
			      : "");
	}
}

TEST(a_run_outlasts_preemption_but_not_a_sleep_a_wakeup_or_a_gap)
{
	enum {
		PREEMPTION,
		SLEEP,
		WAKEUP,
		INTERRUPT,
		GAP,
		CASES
	};

	for (int between = 0; between < CASES; between++) {
		struct fixture fixture;
		struct model *model = &fixture.model;

		begin(&fixture, "run>100ms");
		script_switch(model, MS(10), 0, 0, 0, SUBJECT);
		if (between == WAKEUP || between == INTERRUPT)
			script_waking(model, MS(80), 0, OTHER, between == INTERRUPT ? WAKE_HARD_IRQ : 0);
		if (between == GAP)
			script_gap(model, MS(80), 0, 1);
		script_switch(model, MS(80), 0, SUBJECT,
			      between == SLEEP ? SWITCH_SLEEPING : SWITCH_PREEMPTED, OTHER);
		if (between == SLEEP)
			script_waking(model, MS(99), 0, SUBJECT, 0);
		script_switch(model, MS(100), 0, OTHER, SWITCH_SLEEPING, SUBJECT);
		script_switch(model, MS(170), 0, SUBJECT, SWITCH_SLEEPING, 0);
		check(&fixture, between == PREEMPTION || between == INTERRUPT
					? "subject 7 ran 140 ms without sleeping or waking another thread|"
					: "");
	}
}

TEST(a_run_that_goes_on_fires_once_after_its_cpu_was_probed)
{
	struct fixture fixture;

	begin(&fixture, "run>100ms");
	script_switch(&fixture.model, MS(10), 0, 0, 0, SUBJECT);
	sweep(&fixture, 20, 400);
	script_switch(&fixture.model, MS(410), 0, SUBJECT, SWITCH_SLEEPING, 0);
	check(&fixture, "subject 7 has run 120 ms so far without sleeping or waking another thread|");
}

TEST(an_unreported_switch_makes_no_run)
{
	struct fixture fixture;

	begin(&fixture, "run>100ms");
	script_switch(&fixture.model, MS(10), 0, 0, 0, SUBJECT);
	script_waking(&fixture.model, MS(300), 0, OTHER, 0);
	script_switch(&fixture.model, MS(301), 0, 0, 0, OTHER);
	check(&fixture, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_fires_unless_it_is_idle_and_a_named_cause_fires_even_then),
		cmocka_unit_test(a_wait_that_goes_on_fires_once_and_its_facts_are_taken_once),
		cmocka_unit_test(facts_are_taken_less_often_the_more_threads_there_are),
		cmocka_unit_test(timeouts_on_one_lock_are_one_wait_but_separate_sleeps),
		cmocka_unit_test(a_lock_that_is_retried_for_ever_fires_once),
		cmocka_unit_test(a_hang_from_before_the_start_fires_though_its_own_cpu_keeps_losing_events),
		cmocka_unit_test(a_wait_for_a_cpu_fires_though_another_cpu_loses_events),
		cmocka_unit_test(throttled_means_a_quota_and_the_cause_of_that_name_means_any_limit),
		cmocka_unit_test(a_run_outlasts_preemption_but_not_a_sleep_a_wakeup_or_a_gap),
		cmocka_unit_test(a_run_that_goes_on_fires_once_after_its_cpu_was_probed),
		cmocka_unit_test(an_unreported_switch_makes_no_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
