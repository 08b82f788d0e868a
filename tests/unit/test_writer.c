/* What the writer makes of a model, decoded by protobuf-c. */
#include <sched.h>
#include <sys/mman.h>

#include <schedscope/message.h>

#include "perfetto.pb-c.h"
#include "perfetto/varints.h"
#include "perfetto/writer.h"
#include "script.h"
#include "unit.h"

struct fixture {
	struct model model;
	int fd;
	struct sink *sink;
	struct writer *writer;
	size_t size;
	Pb__Trace *trace;
};

static void begin(struct fixture *fixture, uint64_t size_limit)
{
	fixture->fd = memfd_create("trace", 0);
	REQUIRE(sink_open(fixture->fd, (struct sink_options){ 0 }, &fixture->sink, NULL) == 0);
	fixture->writer = writer_new(&fixture->model, fixture->sink,
				     (struct writer_options){ .size_limit = size_limit });
	writer_begin(fixture->writer, &(struct machine_info){ .boottime = 1 }, 1);
}

static void finish(struct fixture *fixture)
{
	writer_finish(fixture->writer, fixture->model.now);
	assert_int_equal(writer_status(fixture->writer, NULL), 0);
	fixture->size = sink_bytes_written(fixture->sink);

	void *bytes = mmap(NULL, fixture->size, PROT_READ, MAP_PRIVATE, fixture->fd, 0);

	fixture->trace = pb__trace__unpack(NULL, fixture->size, bytes);
	REQUIRE(fixture->trace);
	munmap(bytes, fixture->size);
}

static void release(struct fixture *fixture)
{
	pb__trace__free_unpacked(fixture->trace, NULL);
	writer_free(fixture->writer);
	sink_close(fixture->sink);
	model_release(&fixture->model);
	close(fixture->fd);
}

enum {
	CPUS = 5,
	SWITCHES_PER_CPU = 20000
};

/* Each CPU's switches follow from its own seed, so they can be drawn again to check them. */
static struct event draw_switch(uint64_t *seed, uint16_t cpu, uint64_t time)
{
	struct event event = { .time = time, .kind = EVENT_SWITCH, .cpu = cpu, .sw.prev_tid = TID_UNKNOWN };

	event.tid =
		(int32_t)(random_below(seed, 2) ? 1U + cpu : 4000000 + CPUS * random_below(seed, 500) + cpu);
	event.sw.prio = (int16_t)((int)random_below(seed, 141) - 1);
	event.sw.prev_state = (uint16_t)(1U << random_below(seed, 10) >> 1);
	event.sw.lock = random_below(seed, 1000) ? 0 : 77777;
	return event;
}

static uint64_t times[CPUS][SWITCHES_PER_CPU];

static void feed_random_switches(struct fixture *fixture)
{
	uint64_t seeds[CPUS] = { 0, 1, 2, 3, 4 }, seed = 5, time = 10;

	for (size_t i = 0; i < SWITCHES_PER_CPU; i++) {
		for (size_t cpu = 0; cpu < CPUS; cpu++) {
			times[cpu][i] = time += 2 + (random_next(&seed) >> (38 + random_below(&seed, 26)));
			script_event(&fixture->model, draw_switch(&seeds[cpu], (uint16_t)cpu, time));
		}
	}
}

/* Returns the number of switches in the trace. */
static size_t check_random_switches(const struct fixture *fixture)
{
	uint64_t seeds[CPUS] = { 0, 1, 2, 3, 4 };
	size_t counts[CPUS] = { 0 }, total = 0;

	for (size_t i = 0; i < fixture->trace->n_packet; i++) {
		const Pb__FtraceEventBundle *bundle = fixture->trace->packet[i]->ftrace_events;
		const Pb__CompactSched *compact = bundle ? bundle->compact_sched : NULL;
		uint64_t time = 0;

		for (size_t row = 0; compact && row < compact->n_switch_timestamp; row++, total++) {
			size_t index = counts[bundle->cpu]++;
			struct event expected = draw_switch(&seeds[bundle->cpu], (uint16_t)bundle->cpu, 0);

			time += compact->switch_timestamp[row];
			/* A CPU's first switch comes a nanosecond after the one that primes it. */
			assert_int_equal(time, times[bundle->cpu][index] + (index == 0));
			assert_int_equal(compact->switch_next_pid[row], expected.tid);
			assert_int_equal(compact->switch_next_prio[row], expected.sw.prio);
			assert_int_equal(compact->switch_prev_state[row], expected.sw.prev_state);
			assert_int_equal(compact->n_switch_prev_lock ? compact->switch_prev_lock[row] : 0,
					 expected.sw.lock);
			assert_true(compact->switch_next_comm_index[row] < compact->n_intern_table);
		}
	}
	return total;
}

TEST(random_switches_come_back_across_chunks)
{
	struct fixture fixture = { 0 };

	begin(&fixture, 0);
	feed_random_switches(&fixture);
	finish(&fixture);
	assert_int_equal(check_random_switches(&fixture), CPUS * SWITCHES_PER_CPU);
	release(&fixture);
}

TEST(a_size_limit_is_filled_and_never_passed)
{
	for (uint64_t limit = 65536; limit < 900000; limit = limit * 3 / 2) {
		struct fixture fixture = { 0 };

		begin(&fixture, limit);
		feed_random_switches(&fixture);
		finish(&fixture);
		assert_in_range(fixture.size, limit - 10000, limit);
		assert_true(writer_stats(fixture.writer).full);
		assert_int_equal(check_random_switches(&fixture), writer_stats(fixture.writer).switches);
		release(&fixture);
	}
}

TEST(loss_is_reported_only_on_the_cpu_that_lost_events)
{
	struct fixture fixture = { 0 };
	size_t bundles = 0;

	begin(&fixture, 0);
	script_switch(&fixture.model, 100, 0, 0, 0, 41);
	script_gap(&fixture.model, 200, 1, 3);
	script_switch(&fixture.model, 900, 1, 0, 0, 42);
	finish(&fixture);
	for (size_t i = 0; i < fixture.trace->n_packet; i++) {
		const Pb__FtraceEventBundle *bundle = fixture.trace->packet[i]->ftrace_events;

		if (bundle)
			assert_int_equal(bundle->lost_events, bundle->cpu == 1);
		bundles += bundle != NULL;
	}
	assert_int_equal(bundles, 3); /* The mark of the end has one of its own. */
	release(&fixture);
}

TEST(the_head_holds_policy_priority_and_affinity)
{
	struct fixture fixture = { 0 };
	struct task_info info = { .pid = 7, .policy = SCHED_FIFO, .prio = 49, .has_prio = true };
	const Pb__Thread *thread = NULL;

	info.affinity = string_pool_intern(&fixture.model.strings, "1-2", 3);
	script_task(&fixture.model, 1, 0, EVENT_DESCRIBE, 7, "hog", info);
	begin(&fixture, 0);
	finish(&fixture);
	for (size_t i = 0; i < fixture.trace->n_packet; i++)
		if (fixture.trace->packet[i]->process_tree &&
		    fixture.trace->packet[i]->process_tree->n_threads)
			thread = fixture.trace->packet[i]->process_tree->threads[0];
	REQUIRE(thread);
	assert_int_equal(thread->policy, SCHED_FIFO);
	assert_int_equal(thread->prio, 49);
	assert_memory_equal(thread->affinity.data, "1-2", 3);
	release(&fixture);
}

TEST(many_varints_are_packed_as_each_would_be)
{
	enum {
		MOST = 70
	};
	uint8_t expected[MOST * SCHEDSCOPE_VARINT_MAX_SIZE], found[sizeof(expected) + VARINTS_SLACK];
	int32_t values[MOST];

	for (uint64_t round = 0, seed = 1; round < 4000; round++) {
		size_t count = random_below(&seed, MOST + 1), size = 0;

		for (size_t i = 0; i < count; i++) {
			values[i] = (int32_t)((uint32_t)random_next(&seed) >> round % 32 >>
					      random_below(&seed, 20));
			size = (size_t)(schedscope_varint_encode(expected + size, (uint64_t)values[i]) -
					expected);
		}
		assert_ptr_equal(varints_pack(found, values, count), found + size);
		assert_memory_equal(found, expected, size);
		assert_ptr_equal(varints_pack_plainly(found, values, count), found + size);
		assert_memory_equal(found, expected, size);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_switches_come_back_across_chunks),
		cmocka_unit_test(many_varints_are_packed_as_each_would_be),
		cmocka_unit_test(a_size_limit_is_filled_and_never_passed),
		cmocka_unit_test(loss_is_reported_only_on_the_cpu_that_lost_events),
		cmocka_unit_test(the_head_holds_policy_priority_and_affinity),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
