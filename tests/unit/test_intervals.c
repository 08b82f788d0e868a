/* What each interval of a live capture gets, on schedules that are fed by hand. Times are in milliseconds. */
#include "analysis/intervals.h"
#include "base/clock.h"
#include "script.h"
#include "unit.h"

#define MS(count) ((uint64_t)(count)*NS_PER_MS)

enum {
	WAITER = 7,
	HOLDER = 8,
	THREADS = 6
};

struct fixture {
	struct model model;
	struct intervals intervals;
	struct interval last;
};

/* The waiter runs on CPU 0 and the holder on CPU 1, from before the first interval. That begins at 1 ms. */
static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	REQUIRE(fixture);
	intervals_begin(&fixture->intervals, &fixture->model,
			FEATURE_SLEEP_FACTS | FEATURE_MIGRATIONS | FEATURE_THROTTLING,
			(struct intervals_options){ BY_THREAD, .is_exact = true });
	script_task(&fixture->model, 1, 0, EVENT_DESCRIBE, WAITER, "waiter",
		    (struct task_info){ .pid = WAITER });
	script_task(&fixture->model, 1, 0, EVENT_DESCRIBE, HOLDER, "holder",
		    (struct task_info){ .pid = HOLDER });
	script_switch(&fixture->model, 2, 0, 0, 0, WAITER);
	script_switch(&fixture->model, 2, 1, 0, 0, HOLDER);
	intervals_start(&fixture->intervals, MS(1));
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	interval_release(&fixture->last);
	intervals_release(&fixture->intervals);
	model_release(&fixture->model);
	free(fixture);
	return 0;
}

static void give_facts(struct model *model, uint64_t time, enum sleep_kind kind, uint16_t flags)
{
	struct sleep_facts *facts = calloc(1, sizeof(*facts));

	REQUIRE(facts);
	facts->kind = (uint8_t)kind;
	facts->flags = flags;
	facts->syscall = SYSCALL_NONE;
	facts->object = string_pool_intern(&model->strings, "thing", strlen("thing"));
	script_event(model,
		     (struct event){ time, .kind = EVENT_SLEEP_FACTS, .tid = WAITER, .sleep_facts = facts });
}

/* Returns the interval's first finding that is not idle, or NULL. */
static const struct finding *take(struct fixture *fixture, uint64_t time)
{
	intervals_take(&fixture->intervals, time, &fixture->last);
	return fixture->last.findings.busy_count ? fixture->last.findings.items[0] : NULL;
}

static void assert_finding(const struct finding *finding, enum cause cause, uint64_t ns, int32_t culprit)
{
	REQUIRE(finding);
	assert_int_equal(finding->key.cause, cause);
	assert_int_equal(finding->ns, ns);
	assert_int_equal(finding->culprits.count ? finding->culprits.items->who.tid : 0, culprit);
}

TEST(a_wait_is_split_at_the_edges_and_gets_its_culprit_once_it_ends)
{
	struct fixture *fixture = *state;

	script_switch(&fixture->model, MS(40), 0, WAITER, SWITCH_SLEEPING, 0);
	give_facts(&fixture->model, MS(100), SLEEP_FILE_LOCK, SLEEP_ONGOING);
	assert_finding(take(fixture, MS(100)), CAUSE_LOCK, MS(60), 0);
	assert_finding(take(fixture, MS(200)), CAUSE_LOCK, MS(100), 0);
	give_facts(&fixture->model, MS(230), SLEEP_FILE_LOCK, 0);
	script_waking(&fixture->model, MS(230), 1, WAITER, 0);
	script_switch(&fixture->model, MS(230), 0, 0, 0, WAITER);
	assert_finding(take(fixture, MS(300)), CAUSE_LOCK, MS(30), HOLDER);
	assert_null(take(fixture, MS(400)));
}

TEST(a_timeout_before_an_edge_is_billed_once_and_still_names_the_short_slice_after_it)
{
	struct fixture *fixture = *state;

	script_switch(&fixture->model, MS(10), 0, WAITER, SWITCH_SLEEPING, 0);
	give_facts(&fixture->model, MS(90), SLEEP_LOCK, 0);
	script_waking(&fixture->model, MS(90), 0, WAITER, WAKE_HARD_IRQ | WAKE_TIMER);
	script_switch(&fixture->model, MS(90), 0, 0, 0, WAITER);
	script_switch(&fixture->model, MS(90), 0, WAITER, SWITCH_SLEEPING, 0);
	assert_finding(take(fixture, MS(100)), CAUSE_LOCK, MS(90), 0);
	script_waking(&fixture->model, MS(120), 1, WAITER, 0);
	script_switch(&fixture->model, MS(120), 0, 0, 0, WAITER);
	assert_finding(take(fixture, MS(200)), CAUSE_LOCK, MS(20), HOLDER);
}

TEST(a_sleep_that_seemed_idle_becomes_a_finding_when_its_facts_come)
{
	struct fixture *fixture = *state;

	script_switch(&fixture->model, MS(10), 0, WAITER, SWITCH_SLEEPING, 0);
	assert_null(take(fixture, MS(100)));
	assert_null(take(fixture, MS(200)));
	assert_int_equal(fixture->last.sums.budget[CAUSE_UNKNOWN], MS(100));
	give_facts(&fixture->model, MS(300), SLEEP_SOCKET, SLEEP_ONGOING | SLEEP_CONNECTED);
	assert_finding(take(fixture, MS(300)), CAUSE_SOCKET, MS(100), 0);
	assert_finding(take(fixture, MS(400)), CAUSE_SOCKET, MS(100), 0);
}

TEST(an_open_wait_for_a_cpu_blames_nobody_if_it_could_be_a_quota)
{
	struct fixture *fixture = *state;

	script_switch(&fixture->model, MS(10), 1, HOLDER, SWITCH_SLEEPING, 0);
	script_switch(&fixture->model, MS(20), 0, WAITER, SWITCH_PREEMPTED, HOLDER);
	assert_finding(take(fixture, MS(100)), CAUSE_CONTENTION, MS(80), HOLDER);
	model_find_task(&fixture->model, WAITER)->was_throttled = true;
	assert_finding(take(fixture, MS(200)), CAUSE_UNKNOWN, MS(100), 0);
}

static void take_random_step(struct model *model, uint64_t time, uint64_t *seed)
{
	struct task *task = model_find_task(model, WAITER + (int32_t)random_below(seed, THREADS));
	uint16_t cpu = (uint16_t)(task->tid % 2 == 0);

	if (task_is_asleep(task) && task->tid == WAITER)
		give_facts(model, time, random_below(seed, SLEEP_KIND_COUNT), 0);
	if (task_is_asleep(task))
		script_waking(model, time, (uint16_t)random_below(seed, 2), task->tid,
			      random_below(seed, 2) ? WAKE_HARD_IRQ | WAKE_TIMER : 0);
	else if (task->state != STATE_RUNNING)
		script_switch(model, time, cpu, TID_UNKNOWN,
			      random_below(seed, 2) ? SWITCH_SLEEPING : SWITCH_PREEMPTED, task->tid);
}

TEST(each_budget_is_all_the_threads_time_and_nothing_piles_up)
{
	struct fixture *fixture = *state;
	uint64_t seed = 1, time = MS(1);

	for (int32_t tid = HOLDER + 1; tid < WAITER + THREADS; tid++)
		script_task(&fixture->model, 3, 0, EVENT_DESCRIBE, tid, "worker",
			    (struct task_info){ .pid = tid });
	for (int round = 0; round < 500; round++) {
		uint64_t sum = 0;

		for (uint32_t steps = random_below(&seed, 30); steps; steps--)
			take_random_step(&fixture->model, time += 1 + random_below(&seed, NS_PER_MS), &seed);
		take(fixture, ++time);
		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			sum += fixture->last.sums.budget[cause];
		assert_int_equal(sum, THREADS * fixture->last.duration);
		assert_int_equal(fixture->intervals.waits.accounts.count, 1);
	}
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_FIXTURE(a_wait_is_split_at_the_edges_and_gets_its_culprit_once_it_ends),
		WITH_FIXTURE(
			a_timeout_before_an_edge_is_billed_once_and_still_names_the_short_slice_after_it),
		WITH_FIXTURE(a_sleep_that_seemed_idle_becomes_a_finding_when_its_facts_come),
		WITH_FIXTURE(an_open_wait_for_a_cpu_blames_nobody_if_it_could_be_a_quota),
		WITH_FIXTURE(each_budget_is_all_the_threads_time_and_nothing_piles_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
