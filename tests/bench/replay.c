/*
 * Replays made-up records for a large machine through all that follows the rings, as `record` does by
 * default. Prints the nanoseconds that draining takes for an event.
 */
#include <err.h>

#include "base/clock.h"
#include "fake_kernel.h"

enum {
	FIRST_TID = 1000,
	EVENTS_PER_RING = 24576, /* What wakes the reader. */
	EVENTS = 800 * EVENTS_PER_RING,
	NS_PER_EVENT = 100
};

struct machine {
	struct fake_kernel kernel;
	uint32_t cpus;
	uint32_t threads_per_cpu;
	uint32_t active_per_cpu;
	int32_t running[TRACE_MAX_CPUS];
	int32_t woken[TRACE_MAX_CPUS];
	unsigned short seed[3];
};

/* On a random CPU, the running thread wakes one of that CPU's others, or gives way to the one that it woke.
 */
static void make_event(struct machine *machine)
{
	uint32_t dice = (uint32_t)nrand48(machine->seed),
		 cpu = (uint32_t)((uint64_t)(dice & 0xffff) * machine->cpus >> 16);
	int32_t *running = &machine->running[cpu], *woken = &machine->woken[cpu];
	uint64_t prio = BITS_PUT(BITS_PRIO, PRIO_DEFAULT + 1);

	machine->kernel.now += 1 + (dice >> 16) % (2 * NS_PER_EVENT);
	if (*woken) {
		fake_kernel_record(&machine->kernel, cpu, RECORD_SWITCH,
				   prio | BITS_PUT(BITS_TID, *woken) |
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
	fake_kernel_record(&machine->kernel, cpu, RECORD_WAKING,
			   prio | BITS_PUT(BITS_TID, *woken) | BITS_PUT(BITS_CPU, cpu));
}

static void add_threads(struct fake_kernel *kernel, uint32_t count)
{
	for (int32_t tid = FIRST_TID; tid < (int32_t)(FIRST_TID + count); tid++) {
		struct task_info *info = fake_kernel_task_event(kernel, 0, EVENT_DESCRIBE, tid);

		info->pid = tid;
		info->has_comm = true;
		snprintf(info->comm.text, COMM_SIZE, "worker-%d", tid % 100);
	}
}

int main(int argc, char **argv)
{
	static struct machine machine = { .seed = { 1, 2, 3 } };
	struct fake_kernel *kernel = &machine.kernel;

	machine.cpus = argc == 5 ? (uint32_t)strtoul(argv[1], NULL, 10) : 0;
	if (!machine.cpus || machine.cpus > TRACE_MAX_CPUS)
		errx(2,
		     "usage: replay CPUS THREADS ACTIVE_THREADS READERS     With 0 readers, all goes through the model");

	struct cpu_groups groups = cpu_groups_of(machine.cpus, machine.cpus, 0);
	uint32_t readers = (uint32_t)strtoul(argv[4], NULL, 10), per_drain = groups.count * EVENTS_PER_RING;
	uint64_t ns = 0;

	machine.threads_per_cpu = (uint32_t)strtoul(argv[2], NULL, 10) / machine.cpus;
	machine.active_per_cpu = MAX((uint32_t)strtoul(argv[3], NULL, 10) / machine.cpus, 2);
	fake_kernel_open(kernel, groups, "/dev/null");
	add_threads(kernel, machine.threads_per_cpu * machine.cpus);
	fake_kernel_start(kernel, readers ? FOLLOW_WHILE_CHEAP : FOLLOW_ALL, readers);
	for (uint32_t made = 0; made < EVENTS; made += per_drain) {
		for (uint32_t i = 0; i < per_drain; i++)
			make_event(&machine);
		/* The sink's thread would otherwise compete with the readers, on a machine with two CPUs. */
		sink_sync(kernel->sink);
		ns -= clock_ns(CLOCK_MONOTONIC);
		fake_kernel_drain(kernel, kernel->now);
		ns += clock_ns(CLOCK_MONOTONIC);
	}
	fake_kernel_finish(kernel);
	if (writer_stats(kernel->writer).events != EVENTS || writer_stats(kernel->writer).missed_switches)
		errx(1, "the trace does not hold every event");
	printf("%.2f\n", (double)ns / EVENTS);
	return 0;
}
