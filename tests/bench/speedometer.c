/*
 * Tells how fast a shared machine's CPU runs while a load is on it. Every 2 ms it times a few system calls
 * that never schedule, which no tracer of the scheduler slows down. Run it at a real-time priority.
 *
 * Usage: speedometer     For each byte on standard input, prints the mean nanoseconds since the last.
 */
#include <err.h>
#include <poll.h>

#include "base/clock.h"
#include "base/macros.h"

enum {
	PAUSE_MS = 2,
	WARMING_TRANSFERS = 10,
	TIMED_TRANSFERS = 40
};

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
	double speeds = 0, samples = 0;
	int ends[2];

	if (pipe(ends))
		err(1, "pipe");
	for (char byte;;) {
		bool is_asked =
			poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, PAUSE_MS) > 0;

		time_transfers(ends, WARMING_TRANSFERS);
		/* Speeds are summed and not times, since a load gets done in proportion to them. */
		speeds += 1 / (double)time_transfers(ends, TIMED_TRANSFERS);
		samples++;
		if (!is_asked)
			continue;
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return 0;
		printf("%.0f\n", samples / speeds);
		fflush(stdout);
		speeds = samples = 0;
	}
}
