/* Workloads with known behaviour. Each prints the facts that a test needs, as lines of JSON. */
#pragma once

#include <err.h>
#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/macros.h"

#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s:%d: %s", __FILE__, __LINE__, #condition))

struct workload {
	const char *name;
	void (*run)(long argument);
};

/* Each list ends with a NULL name. */
extern const struct workload timing_workloads[], identity_workloads[], stall_workloads[], event_workloads[],
	steady_workloads[];

void set_name(const char *name);
void pin(unsigned cpu);
void set_fifo(int priority);
void spin(uint64_t cpu_ns);
pthread_t start_thread(void *(*function)(void *), void *argument);
void await_child(pid_t pid);

/* Makes print_thread() tell the calling thread's time on a CPU. */
void time_this_thread(void);
/* Prints the calling thread's ids, and the kernel's counters for it as of one moment. */
void print_thread(const char *role);
