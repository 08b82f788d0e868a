/* Events in any order that no kernel would produce must still give answers that add up. */
#include <fcntl.h>
#include <sched.h>

#include "analysis/sleeps.h"
#include "analysis/summary.h"
#include "analysis/why.h"
#include "codec/deflate.h"
#include "perfetto/writer.h"
#include "script.h"
#include "unit.h"

enum {
	CPUS = 3,
	TIDS = 8,
	ROUNDS = 150,
	EVENTS = 1500,
	START = 1000
};

static void feed_task_event(struct model *model, uint64_t *seed, uint64_t time, uint16_t cpu, int32_t tid)
{
	struct task_info info = { .has_prio = true };

	info.actor = (int32_t)random_below(seed, TIDS);
	info.pid = (int32_t)random_below(seed, 2 * TIDS) % TIDS * (int32_t)random_below(seed, 2);
	info.old_tid = (int32_t)random_below(seed, TIDS);
	info.start_time = random_below(seed, 3);
	info.clone_flags = random_below(seed, 2) ? CLONE_THREAD : 0;
	info.prio = (int16_t)(90 + random_below(seed, 40));
	script_task(model, time, cpu, EVENT_DESCRIBE + random_below(seed, EVENT_FREE - EVENT_DESCRIBE + 1),
		    tid, "name", info);
}

/* Returns the time of the last event. */
static uint64_t feed_chaos(struct model *model, uint64_t seed)
{
	uint64_t time = START;

	for (size_t cpu = 0; cpu < CPUS; cpu++)
		script_switch(model, time, (uint16_t)cpu, 0, 0, 0);
	for (int i = 0; i < EVENTS; i++) {
		uint16_t cpu = (uint16_t)random_below(&seed, CPUS);
		int32_t tid = (int32_t)random_below(&seed, TIDS), other = (int32_t)random_below(&seed, TIDS);
		uint32_t dice = random_below(&seed, 100), amount = random_below(&seed, 300000);
		struct event event = { .time = time += random_below(&seed, 100000), .cpu = cpu, .tid = tid };

		if (dice < 40) {
			script_switch(model, time, cpu, dice < 5 ? other : TID_UNKNOWN,
				      (uint16_t)(1U << amount % 10 >> 1), tid);
		} else if (dice < 70) {
			script_waking(model, time, cpu, tid, dice < 45 ? WAKE_HARD_IRQ : 0);
		} else if (dice < 85) {
			feed_task_event(model, &seed, time, cpu, tid);
		} else if (dice == 85) {
			script_gap(model, time, cpu, 1);
		} else if (dice < 92) {
			event.kind = EVENT_MIGRATE;
			event.migrate.from = (uint16_t)(other % CPUS);
			event.migrate.to = (uint16_t)(amount % (CPUS + 1));
			script_event(model, event);
		} else {
			event.kind = dice < 96 ? EVENT_INTERRUPT : EVENT_THROTTLED;
			event.throttled.ns = amount;
			event.throttled.ended_ago = amount / 7;
			script_event(model, event);
		}
	}
	model_finish(model, time);
	return time;
}

static const struct machine_info machine = { .cpus = 64, .features = UINT32_MAX };

TEST(every_moment_of_every_cpu_is_counted_once)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		struct model model = { 0 };
		struct report report = { .scope = { .model = &model, .machine = &machine } };
		struct summary_result summary = { 0 };

		assert_int_equal(summary_analysis.begin(&summary, &report, NULL), 0);

		uint64_t end = feed_chaos(&model, round);

		for (const struct cpu_use *cpu = summary.cpus; cpu < summary.cpus + CPUS; cpu++)
			assert_int_equal(cpu->ns[TASK_THREAD] + cpu->ns[TASK_IDLE] + cpu->ns[TASK_LOST],
					 end - START);
		summary_analysis.release(&summary);
		model_release(&model);
	}
}

static void check_stalls(const struct stalls *stalls)
{
	assert_true(stalls->count > 0);
	for (const struct stall *stall = stalls->items; stall < stalls->items + stalls->count; stall++) {
		uint64_t explained = 0, blamed = 0;

		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			explained += stall->breakdown[cause];
		for (size_t i = 0; i < stall->occupant_count; i++) {
			assert_in_range(stall->occupants[i].who.tid, 1, TIDS);
			blamed += stall->occupants[i].ns;
		}
		assert_int_equal(explained, stall->duration);
		assert_true(blamed <= stall->duration);
	}
}

TEST(causes_add_up_and_only_real_threads_are_blamed)
{
	SCOPED(close) int fd = open("/dev/null", O_WRONLY);
	struct sink *sink;

	REQUIRE(sink_open(fd, (struct sink_options){ .compressor = &deflate_compressor }, &sink, NULL) == 0);
	for (uint64_t round = 0; round < ROUNDS; round++) {
		struct model model = { 0 };
		struct scope scope = { .model = &model, .machine = &machine };
		struct writer *writer = writer_new(&model, sink, (struct writer_options){ 0 });
		struct sleeps sleeps = { 0 };
		struct why why = { 0 };

		if (round % 4)
			why_begin(&why, &scope,
				  (struct why_options){ .stall_limit = 100, .live = round % 2 });
		else
			sleeps_begin(&sleeps, &scope, (struct sleeps_options){ .stall_limit = 100 });
		writer_begin(writer, &machine, START);
		writer_finish(writer, feed_chaos(&model, round));
		assert_int_equal(writer_status(writer, NULL), 0);
		check_stalls(round % 4 ? &why.stalls : &sleeps.stalls);
		why_release(&why);
		sleeps_release(&sleeps);
		writer_free(writer);
		model_release(&model);
	}
	sink_close(sink);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_moment_of_every_cpu_is_counted_once),
		cmocka_unit_test(causes_add_up_and_only_real_threads_are_blamed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
