/* The metrics of delays: exact sums, and bounded labels that lasting cgroups keep. */
#include "base/clock.h"
#include "daemon/delay_meter.h"
#include "script.h"
#include "unit.h"

struct fixture {
	struct model model;
	struct cgroup_stats cgroups;
	struct delay_meter meter;
	uint64_t now;
};

static void on_span(void *cgroups, const struct state_span *span)
{
	cgroup_stats_note_span(cgroups, span);
}

static struct fixture *fixture_new(size_t limit)
{
	struct fixture *fixture = calloc(1, sizeof(*fixture));

	REQUIRE(fixture && cgroup_stats_init(&fixture->cgroups, &fixture->model, limit));
	model_observe(&fixture->model,
		      &(struct observer){ .context = &fixture->cgroups, .on_span = on_span });
	fixture->meter.cgroups = &fixture->cgroups;
	delay_meter_begin(&fixture->meter, FEATURE_THROTTLING | FEATURE_MIGRATIONS);
	script_switch(&fixture->model, fixture->now = NS_PER_S, 0, TID_UNKNOWN, 0, 0);
	delay_meter_advance(&fixture->meter, fixture->now);
	return fixture;
}

static void fixture_free(struct fixture *fixture)
{
	delay_meter_release(&fixture->meter);
	cgroup_stats_release(&fixture->cgroups);
	model_release(&fixture->model);
	free(fixture);
}

DEFINE_SCOPED(struct fixture, fixture_free)

/* Thread N is alone in the cgroup /N. */
static void start(struct fixture *fixture, int32_t tid)
{
	char path[16];

	snprintf(path, sizeof(path), "/%d", tid);
	script_task(&fixture->model, ++fixture->now, 0, EVENT_DESCRIBE, tid, "job",
		    (struct task_info){
			    .pid = tid,
			    .cgroup = string_pool_intern(&fixture->model.strings, path, sizeof(path)) });
}

static void end(struct fixture *fixture, int32_t tid)
{
	script_task(&fixture->model, ++fixture->now, 0, EVENT_FREE, tid, NULL, (struct task_info){ 0 });
}

static void delay(struct fixture *fixture, int32_t victim, int32_t culprit, uint64_t ms)
{
	struct model *model = &fixture->model;

	script_switch(model, fixture->now += 1000, 0, 0, 0, victim);
	script_switch(model, fixture->now += 1000, 0, victim, SWITCH_PREEMPTED, culprit);
	script_switch(model, fixture->now += ms * NS_PER_MS, 0, culprit, SWITCH_SLEEPING, victim);
	script_switch(model, fixture->now += 1000, 0, victim, SWITCH_SLEEPING, 0);
}

static void end_interval(struct fixture *fixture)
{
	fixture->model.now = fixture->now += 2 * NS_PER_S;
	delay_meter_advance(&fixture->meter, fixture->now);
}

static const struct cgroup_series *series_named(const struct fixture *fixture, const char *label)
{
	for (size_t i = 0; i < fixture->cgroups.figures.count; i++)
		if (strcmp(fixture->cgroups.figures.series[i].label, label) == 0)
			return &fixture->cgroups.figures.series[i];
	return NULL;
}

static uint64_t blame_ms(const struct fixture *fixture, const char *victim, const char *culprit)
{
	const struct cgroup_figures *figures = &fixture->cgroups.figures;
	uint64_t ns = 0;

	for (const struct cgroup_pair *pair = figures->pairs; pair < figures->pairs + figures->pair_count;
	     pair++)
		if (strcmp(figures->series[pair->victim].label, victim) == 0 &&
		    strcmp(figures->series[pair->culprit].label, culprit) == 0)
			ns += pair->ns;
	return ns / NS_PER_MS;
}

TEST(delays_sum_by_victim_and_culprit_and_the_rest_is_counted_as_other)
{
	SCOPED(fixture_free) struct fixture *fixture = fixture_new(2);

	for (int32_t tid = 1; tid <= 3; tid++)
		start(fixture, tid);
	delay(fixture, 1, 2, 300);
	delay(fixture, 2, 1, 20);
	delay(fixture, 1, 3, 50);
	delay(fixture, 3, 2, 7);
	end_interval(fixture);
	delay(fixture, 1, 2, 100);
	end_interval(fixture);
	assert_int_equal(series_named(fixture, "/1")->delay_ns[CAUSE_CONTENTION], 450 * NS_PER_MS);
	assert_int_equal(series_named(fixture, "other")->delay_ns[CAUSE_CONTENTION], 7 * NS_PER_MS);
	assert_int_equal(blame_ms(fixture, "/1", "/2"), 400);
	assert_int_equal(blame_ms(fixture, "/2", "/1"), 20);
	assert_int_equal(blame_ms(fixture, "/1", "other"), 50);
	assert_int_equal(blame_ms(fixture, "other", "/2"), 7);
	assert_int_equal(ledger_get(&fixture->model.ledger, LEFT_OUT_CGROUP_DELAYS), 1);
}

TEST(a_stream_of_brief_cgroups_neither_displaces_nor_shuts_out_a_lasting_one)
{
	SCOPED(fixture_free) struct fixture *fixture = fixture_new(4);
	int32_t brief = 100;

	start(fixture, 1);
	start(fixture, 2);
	delay(fixture, 1, 2, 10);
	for (int round = 0; round < 40; round++) {
		for (int i = 0; i < 20; i++, brief++) {
			start(fixture, brief);
			delay(fixture, brief, 2, 2);
			end(fixture, brief);
		}
		if (round == 10)
			start(fixture, 3);
		if (round >= 10)
			delay(fixture, 3, 2, 10);
		end_interval(fixture);
		assert_non_null(series_named(fixture, "/1"));
		assert_true(round < 15 || series_named(fixture, "/3"));
		assert_in_range(fixture->cgroups.figures.count, 1, 5);
		assert_in_range(fixture->cgroups.waiting.count, 0, 25);
	}
	assert_int_equal(blame_ms(fixture, "/1", "/2"), 10);
	assert_in_range(blame_ms(fixture, "/3", "/2"), 250, 300);
}

TEST(a_large_new_pair_gets_a_place_among_many_small_ones)
{
	enum {
		CGROUPS = 10
	};
	SCOPED(fixture_free) struct fixture *fixture = fixture_new(CGROUPS);
	uint64_t unpaired = 0;

	for (int32_t tid = 1; tid <= CGROUPS; tid++)
		start(fixture, tid);
	for (int32_t victim = 2; victim <= CGROUPS; victim++)
		for (int32_t culprit = 1; culprit <= CGROUPS; culprit++)
			if (victim != culprit)
				delay(fixture, victim, culprit, 2);
	end_interval(fixture);
	for (size_t i = 0; i < fixture->cgroups.figures.count; i++)
		unpaired += fixture->cgroups.figures.series[i].unpaired_ns;
	assert_int_equal(unpaired, (81 - 50) * (2 * NS_PER_MS));
	assert_int_equal(ledger_get(&fixture->model.ledger, LEFT_OUT_CGROUP_PAIRS), 81 - 50);
	delay(fixture, 1, 2, 500);
	end_interval(fixture);
	assert_int_equal(blame_ms(fixture, "/1", "/2"), 500);
	assert_int_equal(fixture->cgroups.figures.pair_count, 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(delays_sum_by_victim_and_culprit_and_the_rest_is_counted_as_other),
		cmocka_unit_test(a_stream_of_brief_cgroups_neither_displaces_nor_shuts_out_a_lasting_one),
		cmocka_unit_test(a_large_new_pair_gets_a_place_among_many_small_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
