/* Replays made-up records for a large machine through all that follows the ring. Prints ns of draining per
 * event. */
#include <err.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/macros.h"
#include "capture/streams.h"
#include "codec/deflate.h"
#include "perfetto/writer.h"

enum {
	FIRST_TID = 1000,
	EVENTS_PER_DRAIN = 24576, /* What wakes the reader. */
	DRAINS = 400,
	NS_PER_EVENT = 100
};

struct machine {
	uint32_t cpus;
	uint32_t threads_per_cpu;
	uint32_t active_per_cpu;
	struct stage *stages;
	int32_t *running;
	int32_t *woken;
	struct block ring[EVENTS_PER_DRAIN / BLOCK_RECORDS + TRACE_MAX_CPUS];
	size_t ring_used;
	uint64_t now;
	unsigned short seed[3];
};

static void stage_record(struct machine *machine, uint32_t cpu, uint64_t bits)
{
	struct stage *stage = &machine->stages[cpu];

	stage->switches += BITS_GET(BITS_KIND, bits) == RECORD_SWITCH;
	stage->block.records[stage->head++ % BLOCK_RECORDS] =
		(struct record){ machine->now, bits | BITS_PUT(BITS_PRIO, PRIO_DEFAULT + 1) };
	stage->block.header.cpu = cpu;
	if (stage->head % BLOCK_RECORDS == 0) {
		machine->ring[machine->ring_used++] = stage->block;
		stage->block.header = (struct block_header){ stage->head, stage->switches, 0, cpu };
	}
}

/* On a random CPU, the running thread wakes one of that CPU's others, or gives way to the one that it woke.
 */
static void make_event(struct machine *machine)
{
	uint32_t dice = (uint32_t)nrand48(machine->seed),
		 cpu = (uint32_t)((uint64_t)(dice & 0xffff) * machine->cpus >> 16);
	int32_t *running = &machine->running[cpu], *woken = &machine->woken[cpu];

	machine->now += 1 + (dice >> 16) % (2 * NS_PER_EVENT);
	if (*woken) {
		stage_record(machine, cpu,
			     RECORD_SWITCH | BITS_PUT(BITS_TID, *woken) |
				     BITS_PUT(BITS_SWITCH_PREV_TID, *running) |
				     BITS_PUT(BITS_SWITCH_STATE, 1));
		*running = *woken;
		*woken = 0;
		return;
	}
	do
		*woken = (int32_t)(FIRST_TID + cpu * machine->threads_per_cpu +
				   (uint32_t)(erand48(machine->seed) * machine->active_per_cpu));
	while (*woken == *running);
	stage_record(machine, cpu, RECORD_WAKING | BITS_PUT(BITS_TID, *woken) | BITS_PUT(BITS_CPU, cpu));
}

static void add_threads(struct model *model, uint32_t count)
{
	for (int32_t tid = FIRST_TID; tid < (int32_t)(FIRST_TID + count); tid++) {
		struct event event = {
			.time = 1, .kind = EVENT_DESCRIBE, .tid = tid, .info = task_info_new(NULL, 0)
		};

		if (!event.info)
			err(1, "malloc");
		event.info->pid = tid;
		event.info->has_comm = true;
		snprintf(event.info->comm.text, COMM_SIZE, "worker-%d", tid % 100);
		model_consume(model, &(const struct event *){ &event }, 1);
	}
}

static uint64_t drain(struct machine *machine, struct streams *streams, struct model *model,
		      struct writer *writer)
{
	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	streams_mark(streams, machine->now);
	for (size_t i = 0; i < machine->ring_used; i++)
		streams_take_record(streams, &machine->ring[i], sizeof(machine->ring[i]));
	machine->ring_used = 0;
	streams_take_stages(streams);
	streams_confirm_tasks(streams);
	sorter_drain(streams->sorter, streams_watermark(streams), model_consume, model);
	writer_advance(writer, machine->now);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

int main(int argc, char **argv)
{
	static struct stage stages[TRACE_MAX_CPUS];
	static struct cpu_stream cpu_streams[TRACE_MAX_CPUS];
	static int32_t running[TRACE_MAX_CPUS], woken[TRACE_MAX_CPUS];
	static struct machine machine = {
		.stages = stages, .running = running, .woken = woken, .now = 1000, .seed = { 1, 2, 3 }
	};
	static struct sorter sorter;
	static struct model model;
	struct sink *sink;
	uint64_t ns = 0;

	machine.cpus = argc == 4 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
	if (!machine.cpus || machine.cpus > TRACE_MAX_CPUS ||
	    sink_open(open("/dev/null", O_WRONLY), (struct sink_options){ .compressor = &deflate_compressor },
		      &sink, NULL) < 0)
		errx(2, "usage: replay CPUS THREADS ACTIVE_THREADS");
	machine.threads_per_cpu = (uint32_t)strtoul(argv[2], NULL, 10) / machine.cpus;
	machine.active_per_cpu = MAX((uint32_t)strtoul(argv[3], NULL, 10) / machine.cpus, 2);

	struct streams streams = {
		.stages = stages, .cpus = cpu_streams, .count = machine.cpus, .sorter = &sorter
	};
	struct writer *writer = writer_new(&model, sink, (struct writer_options){ 0 });

	add_threads(&model, machine.threads_per_cpu * machine.cpus);
	writer_begin(writer, &(struct machine_info){ .release = "6.1.0", .cpus = machine.cpus }, 1);
	for (int round = 0; round < DRAINS; round++) {
		for (int i = 0; i < EVENTS_PER_DRAIN; i++)
			make_event(&machine);
		ns += drain(&machine, &streams, &model, writer);
	}
	writer_finish(writer, machine.now);
	if (writer_stats(writer).events != (uint64_t)DRAINS * EVENTS_PER_DRAIN ||
	    writer_stats(writer).missed_switches)
		errx(1, "the trace does not hold every event");
	printf("%.1f\n", (double)ns / DRAINS / EVENTS_PER_DRAIN);
	return 0;
}
