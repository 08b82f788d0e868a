/* Events in any order that no kernel would produce must still give answers that add up. */
#include <fcntl.h>
#include <sched.h>

#include "analysis/summary.h"
#include "analysis/waits.h"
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

static void feed_sleep_event(struct model *model, uint64_t *seed, struct event event)
{
	uint32_t dice = random_below(seed, 8);

	if (dice < 2) {
		event.kind = EVENT_ASLEEP;
		event.sw.prev_state = dice ? SWITCH_SLEEPING : SWITCH_BLOCKED;
		event.sw.switches = random_below(seed, 3);
	} else if (dice < 3) {
		event.kind = EVENT_DETOUR;
		event.detour.ns = MIN(random_below(seed, 300000), event.time);
		event.detour.kind = (uint8_t)random_below(seed, DETOUR_COMPACTION + 1);
	} else {
		event.kind = EVENT_SLEEP_FACTS;
		REQUIRE(event.sleep_facts = calloc(1, sizeof(*event.sleep_facts)));
		event.sleep_facts->kind = (uint8_t)random_below(seed, SLEEP_KIND_COUNT);
		event.sleep_facts->flags = (uint16_t)random_below(seed, 2 * SLEEP_ONGOING);
		event.sleep_facts->address = random_below(seed, 2);
		event.sleep_facts->late_ns = dice == 3 ? random_below(seed, 300000) : 0;
	}
	script_event(model, event);
}

/* Returns the time of the last event. Unless threads are mortal, all of them exist from start to end. */
static uint64_t feed_chaos(struct model *model, uint64_t seed, bool are_mortal)
{
	uint64_t time = START;

	for (size_t cpu = 0; cpu < CPUS; cpu++)
		script_switch(model, time, (uint16_t)cpu, 0, 0, 0);
	for (int32_t tid = 1; !are_mortal && tid < TIDS; tid++)
		script_task(model, time, 0, EVENT_DESCRIBE, tid, "name", (struct task_info){ .pid = tid });
	for (int i = 0; i < EVENTS; i++) {
		uint16_t cpu = (uint16_t)random_below(&seed, CPUS);
		int32_t tid = (int32_t)random_below(&seed, TIDS), other = (int32_t)random_below(&seed, TIDS);
		uint32_t dice = random_below(&seed, 115), amount = random_below(&seed, 300000);
		struct event event = { .time = time += random_below(&seed, 100000), .cpu = cpu, .tid = tid };

		if (dice >= 100 || (!are_mortal && dice >= 70 && dice < 85)) {
			feed_sleep_event(model, &seed, event);
		} else if (dice < 40) {
			uint16_t state = (uint16_t)(1U << amount % 10 >> 1);

			script_switch(model, time, cpu, dice < 5 ? other : TID_UNKNOWN,
				      are_mortal || !(state & (SWITCH_DEAD | SWITCH_ZOMBIE))
					      ? state
					      : SWITCH_SLEEPING,
				      tid);
		} else if (dice < 70) {
			script_waking(model, time, cpu, tid,
				      dice < 45	  ? WAKE_HARD_IRQ
				      : dice < 50 ? WAKE_HARD_IRQ | WAKE_TIMER
						  : 0);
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

		uint64_t end = feed_chaos(&model, round, true);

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
		struct scope scope = { &model, &machine, .window = { START, UINT64_MAX } };
		struct writer *writer = writer_new(&model, sink, (struct writer_options){ 0 });
		struct waits waits = { 0 };

		waits_begin(&waits, &scope,
			    (struct waits_options){ .view = round % 4 ? VIEW_CPU_WAITS : VIEW_SLEEPS,
						    .list_limit = 100,
						    .live = round % 2 });
		writer_begin(writer, &machine, START);
		writer_finish(writer, feed_chaos(&model, round, true));
		assert_int_equal(writer_status(writer, NULL), 0);
		waits_finish(&waits);
		check_stalls(&waits.listed);
		waits_release(&waits);
		writer_free(writer);
		model_release(&model);
	}
	sink_close(sink);
}

TEST(the_budget_sums_to_the_threads_time)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		struct model model = { 0 };
		struct scope scope = { &model, &machine, .window = { START, UINT64_MAX } };
		struct waits waits = { 0 };
		uint64_t sum = 0;

		waits_begin(&waits, &scope, (struct waits_options){ .long_wait = 100000 });

		uint64_t end = feed_chaos(&model, round, false);

		waits_finish(&waits);
		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			sum += waits.budget[cause];
		assert_int_equal(sum, (TIDS - 1) * (end - START));
		waits_release(&waits);
		model_release(&model);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_moment_of_every_cpu_is_counted_once),
		cmocka_unit_test(causes_add_up_and_only_real_threads_are_blamed),
		cmocka_unit_test(the_budget_sums_to_the_threads_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
