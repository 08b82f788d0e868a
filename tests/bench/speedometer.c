/*
 * Tells how fast a shared machine's CPU runs while a load is on it. Every 2 ms it times a few system calls
 * that never schedule, and a few reads that miss the caches. Neighbours slow the two down separately, and no
 * tracer of the scheduler slows either. Run it at a real-time priority.
 *
 * Usage: speedometer     For each byte on standard input, prints both mean times since the last, in ns.
 */
#include <err.h>
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
	PAUSE_MS = 2,
	WARMING_TRANSFERS = 10,
	TIMED_TRANSFERS = 40,
	TIMED_READS = 16,
	LINE_COUNT = 1 << 18
};

/* The lines form one random circle, so no read can be prefetched. */
static struct line {
	_Alignas(64) struct line *volatile next;
} lines[LINE_COUNT];

static void link_lines(void)
{
	lines[0].next = &lines[0];
	for (size_t i = 1; i < LINE_COUNT; i++) {
		struct line *before = &lines[(size_t)random() % i];

		lines[i].next = before->next;
		before->next = &lines[i];
	}
}

static uint64_t time_reads(const struct line **position)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	for (int i = 0; i < TIMED_READS; i++)
		*position = (*position)->next;
	return clock_ns(CLOCK_MONOTONIC) - start;
}

static uint64_t time_transfers(const int ends[2], int count)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	for (char byte = 0; count; count--)
		if (write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
			err(1, "pipe");
	return clock_ns(CLOCK_MONOTONIC) - start;
}

int main(void)
{
	double core_speeds = 0, memory_speeds = 0, samples = 0;
	const struct line *position = lines;
	int ends[2];

	if (pipe(ends))
		err(1, "pipe");
	link_lines();
	for (char byte;;) {
		bool is_asked =
			poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, PAUSE_MS) > 0;

		time_transfers(ends, WARMING_TRANSFERS);
		/* Speeds are summed and not times, since a load gets done in proportion to them. */
		core_speeds += 1 / (double)time_transfers(ends, TIMED_TRANSFERS);
		memory_speeds += 1 / (double)time_reads(&position);
		samples++;
		if (!is_asked)
			continue;
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return 0;
		printf("%.0f %.0f\n", samples / core_speeds, samples / memory_speeds);
		fflush(stdout);
		core_speeds = memory_speeds = samples = 0;
	}
}
