/* Flows link a cause only to its own effect, and wait in bounded numbers. */
#include "event/tracepoint_builder.h"
#include "model/flows.h"
#include "script.h"
#include "unit.h"

struct fixture {
	struct model model;
	struct flows flows;
	struct flow_step step; /* Of the last event. */
};

static void on_switch(void *context, const struct event *event, struct task *next)
{
	struct fixture *fixture = context;

	fixture->step = flows_on_switch(&fixture->flows, event, next);
}

static void on_waking(void *context, const struct event *event, struct task *task)
{
	struct fixture *fixture = context;

	fixture->step = flows_on_waking(&fixture->flows, event, task);
}

static void on_other(void *context, const struct event *event, struct task *task)
{
	struct fixture *fixture = context;

	fixture->step = flows_on_other(&fixture->flows, event, task);
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	REQUIRE(fixture);
	flows_init(&fixture->flows, &fixture->model, UINT64_MAX - 2);
	model_observe(&fixture->model, &(struct observer){ .context = fixture,
							   .on_switch = on_switch,
							   .on_waking = on_waking,
							   .on_event = on_other });
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	flows_release(&fixture->flows);
	model_release(&fixture->model);
	free(fixture);
	return 0;
}

/* Fires a tracepoint whose fields all have one value, and returns the id of its step. */
static uint64_t fire(struct fixture *fixture, const char *name, uint64_t value)
{
	struct tracepoint_type *type =
		tracepoint_type_get(model_tracepoints(&fixture->model), name, strlen(name));
	struct tracepoint_builder builder;

	REQUIRE(type);
	tracepoint_builder_begin(&builder);
	for (size_t i = 0; i < type->field_count; i++)
		tracepoint_builder_add_number(&builder, i, value);
	script_event(&fixture->model,
		     (struct event){ .time = fixture->model.now + 1000,
				     .kind = EVENT_TRACEPOINT,
				     .tracepoint = tracepoint_builder_finish(&builder, type, true) });
	return fixture->step.id;
}

TEST(a_terminating_step_frees_its_id)
{
	for (int round = 0; round < 5; round++) {
		uint64_t id = fire(*state, "workqueue_queue_work", 7);

		assert_true(id && fire(*state, "workqueue_execute_start", 8) == 0);
		assert_int_equal(fire(*state, "workqueue_execute_start", 7), id);
		assert_int_equal(fire(*state, "workqueue_execute_start", 7), 0);
	}
}

TEST(the_oldest_pending_flow_gives_way)
{
	struct fixture *fixture = *state;

	for (uint64_t work = 1; work <= FLOWS_PENDING_LIMIT + 1; work++)
		fire(fixture, "workqueue_queue_work", work);
	assert_int_equal(fixture->flows.by_key.count, FLOWS_PENDING_LIMIT);
	assert_true(!fire(fixture, "workqueue_execute_start", 1) &&
		    fire(fixture, "workqueue_execute_start", 2));
}

TEST(requests_that_look_alike_get_no_arrow)
{
	assert_true(fire(*state, "block_rq_issue", 8) && !fire(*state, "block_rq_issue", 8));
	assert_true(!fire(*state, "block_rq_complete", 8) && !fire(*state, "block_rq_complete", 8));
	assert_true(fire(*state, "block_rq_issue", 8) && fire(*state, "block_rq_complete", 8));
}

TEST(nothing_is_linked_across_a_loss)
{
	struct fixture *fixture = *state;

	fire(fixture, "workqueue_queue_work", 1);
	script_event(&fixture->model, (struct event){ .time = fixture->model.now,
						      .kind = EVENT_TRACEPOINT_LOSS,
						      .tracepoint_loss.span_us = 1 });
	fire(fixture, "workqueue_queue_work", 2);
	assert_true(!fire(fixture, "workqueue_execute_start", 1) &&
		    !fire(fixture, "workqueue_execute_start", 2));
}

TEST(a_wakeup_that_cancelled_a_sleep_leads_nowhere)
{
	struct fixture *fixture = *state;

	script_switch(&fixture->model, 10, 0, 0, SWITCH_RUNNABLE, 7);
	script_waking(&fixture->model, 20, 1, 7, 0);
	script_switch(&fixture->model, 30, 0, 7, SWITCH_PREEMPTED, 8);
	script_switch(&fixture->model, 40, 0, 8, SWITCH_SLEEPING, 7);
	assert_int_equal(fixture->step.id, 0);

	script_waking(&fixture->model, 50, 1, 7, 0);

	uint64_t id = fixture->step.id;

	script_switch(&fixture->model, 60, 0, 7, SWITCH_SLEEPING, 0);
	script_switch(&fixture->model, 70, 0, 0, SWITCH_RUNNABLE, 7);
	assert_true(id && fixture->step.id == id && fixture->step.ends);
}

int main(void)
{
#define FLOW_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		FLOW_TEST(a_terminating_step_frees_its_id),
		FLOW_TEST(the_oldest_pending_flow_gives_way),
		FLOW_TEST(requests_that_look_alike_get_no_arrow),
		FLOW_TEST(nothing_is_linked_across_a_loss),
		FLOW_TEST(a_wakeup_that_cancelled_a_sleep_leads_nowhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
