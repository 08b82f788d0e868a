/* The reading side of stages and blocks, against a simulated kernel. */
#include "capture/streams.h"
#include "unit.h"

enum {
	CPUS = 3,
	RING_BLOCKS = 4
};

struct simulation {
	struct stage stages[CPUS];
	struct block ring[RING_BLOCKS];
	size_t ring_used;
	uint64_t now;
	struct sorter sorter;
	struct streams streams;
	uint64_t watermark;
	struct totals {
		uint64_t events;
		uint64_t switches;
	} made, seen, lost;
};

static struct simulation *simulation_new(void)
{
	struct simulation *sim = aligned_alloc(64, sizeof(*sim));

	REQUIRE(sim);
	*sim = (struct simulation){ .now = 1000 };
	REQUIRE(streams_init(&sim->streams, sim->stages, cpu_groups_of(CPUS, CPUS, 0), &sim->sorter));
	return sim;
}

static void simulation_free(struct simulation *sim)
{
	streams_free(&sim->streams);
	sorter_release(&sim->sorter);
	free(sim);
}

static void stage(struct simulation *sim, uint32_t cpu, enum record_kind kind)
{
	struct stage *stage = &sim->stages[cpu];

	stage->switches += kind == RECORD_SWITCH;
	stage->notes += kind >= RECORD_NOTE_LOCK;
	sim->made.switches += kind == RECORD_SWITCH;
	sim->made.events += kind < RECORD_NOTE_LOCK;
	stage->block.records[stage->head++ % BLOCK_RECORDS] = (struct record){ sim->now += 10, kind };
	if (stage->head % BLOCK_RECORDS)
		return;
	stage->block.header.cpu = cpu;
	if (sim->ring_used < RING_BLOCKS)
		sim->ring[sim->ring_used++] = stage->block;
	stage->block.header = (struct block_header){ stage->head, stage->switches, stage->notes, cpu };
}

static void count(void *context, const struct event *const *events, size_t size)
{
	struct simulation *sim = context;

	for (size_t i = 0; i < size; i++) {
		assert_true(events[i]->time > sim->watermark);
		if (events[i]->kind == EVENT_LOSS) {
			sim->lost.events += events[i]->loss.events;
			sim->lost.switches += events[i]->loss.switches;
		} else {
			sim->seen.events++;
			sim->seen.switches += events[i]->kind == EVENT_SWITCH;
		}
	}
}

static void drain_ring(struct simulation *sim)
{
	for (size_t i = 0; i < sim->ring_used; i++)
		streams_take_record(&sim->streams, &sim->ring[i], sizeof(sim->ring[i]));
	sim->ring_used = 0;
}

static void finish_round(struct simulation *sim)
{
	streams_take_stages(&sim->streams, 0);
	streams_confirm_tasks(&sim->streams);
	streams_release_rest(&sim->streams);
	sorter_drain(&sim->sorter, streams_watermark(&sim->streams), count, sim);
	sim->watermark = streams_watermark(&sim->streams);
}

static void drain(struct simulation *sim)
{
	streams_mark(&sim->streams, sim->now);
	drain_ring(sim);
	finish_round(sim);
}

static void run_kernel(struct simulation *sim, uint64_t *seed, uint32_t most)
{
	static const enum record_kind kinds[] = { RECORD_SWITCH, RECORD_WAKING, RECORD_MIGRATE,
						  RECORD_NOTE_LOCK };

	for (uint32_t left = random_below(seed, most); left; left--) {
		uint32_t cpu = random_below(seed, CPUS);

		stage(sim, cpu, kinds[random_below(seed, ARRAY_SIZE(kinds))]);
	}
}

TEST(every_event_is_delivered_once_or_counted_as_lost)
{
	uint64_t rounds_with_loss = 0;

	for (uint64_t round = 0; round < 100; round++) {
		struct simulation *sim = simulation_new();
		uint64_t seed = round;

		for (int i = 0; i < 30; i++) {
			run_kernel(sim, &seed, round % 2 ? 3000 : 100);
			streams_mark(&sim->streams, sim->now - random_below(&seed, 100));
			run_kernel(sim, &seed, 100);
			drain_ring(sim);
			run_kernel(sim, &seed, 100);
			finish_round(sim);
			sim->now += 100;
		}
		drain(sim);
		assert_int_equal(sim->seen.events + sim->lost.events, sim->made.events);
		assert_int_equal(sim->seen.switches + sim->lost.switches, sim->made.switches);
		assert_true(round % 2 || !sim->lost.events);
		rounds_with_loss += sim->lost.events > 0;
		simulation_free(sim);
	}
	assert_int_equal(rounds_with_loss, 50);
}

TEST(a_handler_in_progress_holds_the_watermark)
{
	struct simulation *sim = simulation_new();

	drain(sim);
	sim->stages[1].busy = 1;
	stage(sim, 0, RECORD_SWITCH);
	drain(sim);
	assert_int_equal(sim->watermark, 1000);

	sim->stages[1].busy = 0;
	sim->stages[2].task_handlers = 1;
	sim->now += 100;
	drain(sim);
	assert_int_equal(sim->watermark, 1010);

	sim->stages[2].task_handlers = 0;
	drain(sim);
	assert_int_equal(sim->watermark, 1110);
	simulation_free(sim);
}

TEST(a_nested_handlers_record_joins_the_stream)
{
	struct simulation *sim = simulation_new();
	struct lone_record lone = { 1, { 1005, RECORD_WAKING } };

	stage(sim, 1, RECORD_SWITCH);
	streams_take_record(&sim->streams, &lone, sizeof(lone));
	sim->stages[1].dropped = 2;
	drain(sim);
	assert_int_equal(sim->seen.events, 2);
	assert_int_equal(sim->lost.events, 2);
	simulation_free(sim);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_event_is_delivered_once_or_counted_as_lost),
		cmocka_unit_test(a_handler_in_progress_holds_the_watermark),
		cmocka_unit_test(a_nested_handlers_record_joins_the_stream),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
