/*
 * Prints the median cost of a begin and an end for each tracer, in turns, or on new threads; or the times of
 * new processes' first calls; or writes events at a steady rate.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <schedscope/instrument.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"

enum {
	PAIRS = 5000,
	ROUNDS = 201,
	PAIRS_PER_TICK = 100,
	NEW_THREADS = 41,
	ROUNDS_PER_THREAD = 5
};

static int marker_fd;

static void read_clocks(void)
{
	for (int i = 0; i < 2 * PAIRS; i++)
		clock_ns(CLOCK_BOOTTIME);
}

static void use_ours(void)
{
	for (int i = 0; i < PAIRS; i++) {
		schedscope_begin("request");
		schedscope_end();
	}
}

static void use_lttng(void)
{
	for (int i = 0; i < PAIRS; i++) {
		lttng_ust_tracepoint(bench, begin, "request");
		lttng_ust_tracepoint(bench, end);
	}
}

static void use_markers(void)
{
	for (int i = 0; i < PAIRS && write(marker_fd, "B|1|request", 11) > 0 && write(marker_fd, "E", 1) > 0;
	     i++)
		continue;
}

static int compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void measure(void)
{
	void (*const ways[])(void) = { read_clocks, use_ours, use_lttng, use_markers };
	uint64_t times[ARRAY_SIZE(ways)][ROUNDS];

	for (size_t round = 0; round < ROUNDS; round++, clock_sleep(5 * NS_PER_MS)) {
		for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
			uint64_t start = clock_ns(CLOCK_MONOTONIC);

			ways[way]();
			times[way][round] = clock_ns(CLOCK_MONOTONIC) - start;
		}
	}
	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		uint64_t *median = &times[way][ROUNDS / 2];

		qsort(times[way], ROUNDS, sizeof(uint64_t), compare);
		printf("%.2f\n", (double)*median / PAIRS);
	}
}

struct first_sections {
	pthread_barrier_t done;
	double ratio;
	double memory_ratio;
};

/* Returns what the kernel takes to provide as much new shared memory as those sections fill. */
static uint64_t time_page_faults(void)
{
	const size_t size = sizeof(uint64_t) * 2 * PAIRS * ROUNDS_PER_THREAD;
	volatile char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	if (bytes == MAP_FAILED)
		exit(1);
	for (size_t i = 0; i < size; i += (size_t)getpagesize())
		bytes[i] = 1;
	return clock_ns(CLOCK_MONOTONIC) - start;
}

/* It lives on, so that no later thread gets a ring that is already warm. */
static void *time_first_sections(void *argument)
{
	struct first_sections *result = argument;
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	for (int round = 0; round < ROUNDS_PER_THREAD; round++)
		read_clocks();

	uint64_t middle = clock_ns(CLOCK_MONOTONIC);

	for (int round = 0; round < ROUNDS_PER_THREAD; round++)
		use_ours();
	result->ratio = (double)(clock_ns(CLOCK_MONOTONIC) - middle) / (double)(middle - start);
	result->memory_ratio = (double)time_page_faults() / (double)(middle - start);
	pthread_barrier_wait(&result->done);
	pause();
	return NULL;
}

static void measure_new_threads(void)
{
	static struct first_sections result;
	pthread_t thread;

	schedscope_marker("start");
	pthread_barrier_init(&result.done, NULL, 2);
	for (int i = 0; i < NEW_THREADS && !pthread_create(&thread, NULL, time_first_sections, &result);
	     i++) {
		pthread_barrier_wait(&result.done);
		printf("%.3f %.3f\n", result.ratio, result.memory_ratio);
		clock_sleep(20 * NS_PER_MS);
	}
}

struct first_call {
	uint64_t wall_ns;
	uint64_t cpu_ns;
	long sleeps;
};

static long count_sleeps(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

/* In a call that never sleeps, the wall time beyond the CPU time is a wait for a CPU. */
static struct first_call time_first_call(void)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC), cpu_start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	long sleeps = count_sleeps();

	schedscope_begin("first");

	uint64_t wall_ns = clock_ns(CLOCK_MONOTONIC) - start;

	return (struct first_call){ wall_ns, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_start,
				    count_sleeps() - sleeps };
}

/* The workers are started as fast as fork() allows, and all stay until the last has begun. */
static void measure_first_calls(size_t workers)
{
	struct first_call *calls = mmap(NULL, workers * sizeof(*calls), PROT_READ | PROT_WRITE,
					MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int gate[2];

	if (calls == MAP_FAILED || pipe(gate) < 0)
		exit(1);
	for (size_t i = 0; i < workers; i++) {
		if (fork() == 0) {
			calls[i] = time_first_call();
			schedscope_end();
			close(gate[1]);
			_exit(read(gate[0], &(char){ 0 }, 1) != 0);
		}
	}
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
	for (size_t i = 0; i < workers; i++)
		printf("%.3f %.3f %ld\n", (double)calls[i].wall_ns / NS_PER_MS,
		       (double)calls[i].cpu_ns / NS_PER_MS, calls[i].sleeps);
}

static void write_steadily(uint64_t events_per_second, uint64_t seconds)
{
	uint64_t due = clock_ns(CLOCK_MONOTONIC), start = due;

	for (uint64_t pair = 0; pair < events_per_second * seconds / 2; pair++) {
		due += pair % PAIRS_PER_TICK ? 0 : NS_PER_S * 2 * PAIRS_PER_TICK / events_per_second;
		while (pair % PAIRS_PER_TICK == 0 && clock_ns(CLOCK_MONOTONIC) < due)
			continue;
		schedscope_begin("request");
		schedscope_end();
	}
	printf("%.3f\n", (double)(clock_ns(CLOCK_MONOTONIC) - start) / NS_PER_S);
}

int main(int argc, char **argv)
{
	marker_fd = argc == 2 ? open(argv[1], O_WRONLY) : -1;
	if (argc == 2 && strcmp(argv[1], "threads") == 0)
		measure_new_threads();
	else if (argc == 3 && strcmp(argv[1], "workers") == 0)
		measure_first_calls(strtoull(argv[2], NULL, 10));
	else if (argc == 3)
		write_steadily(strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10));
	else
		measure();
	return 0;
}
