/* Threads that run into a limit on their CPU time or their memory. */
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>

#include "scene.h"

enum {
	MEMORY_SIZE = 16 << 20,
	SPIN_MS = 2200
};

static void spin(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < SPIN_MS);
}

/* It gets 10 ms in every 50. */
static void spin_on_a_budget(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags, priorities, runtime, deadline, period;
	} attributes = { sizeof(attributes), SCHED_DEADLINE, 0, 0, 10000000, 50000000, 50000000 };

	must(syscall(SYS_sched_setattr, 0, &attributes, 0));
	spin();
}

static void spin_in_real_time(void)
{
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	spin();
}

static void touch_memory_twice(void)
{
	volatile char *bytes = malloc(MEMORY_SIZE);

	for (int offset = 0; offset < 2 * MEMORY_SIZE; offset += PAGE)
		bytes[offset % MEMORY_SIZE] = 1;
}

const struct scene limit_scenes[] = {
	{ "deadline", NULL, spin_on_a_budget, NULL, BY_NAME },
	{ "realtime", NULL, spin_in_real_time, NULL, BY_NAME },
	{ "memory", NULL, touch_memory_twice, NULL, BY_NAME },
	{ 0 },
};
