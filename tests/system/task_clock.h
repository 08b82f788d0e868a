/* A thread's time on a CPU. Unlike its CPU time, this includes interrupts and what a hypervisor took. */
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "workload.h"

/* Counts for the calling thread, from now. Without the privilege, the result is negative and reads as 0. */
static inline int task_clock_open(void)
{
	struct perf_event_attr counter = { .type = PERF_TYPE_SOFTWARE,
					   .size = sizeof(counter),
					   .config = PERF_COUNT_SW_TASK_CLOCK };

	return (int)syscall(SYS_perf_event_open, &counter, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static inline uint64_t task_clock_read(int fd)
{
	uint64_t ns = 0;

	CHECK(fd < 0 || read(fd, &ns, sizeof(ns)) == sizeof(ns));
	return ns;
}
