/* What each CPU was busy with, beyond which thread: from interrupt bursts, and from tracepoints if recorded.
 */
#pragma once

#include "profile/scope.h"

enum activity_kind {
	ACTIVITY_BURST, /* Of handlers that are not named. */
	ACTIVITY_IRQ,
	ACTIVITY_SOFTIRQ,
	ACTIVITY_SYSCALL,
	ACTIVITY_WORK,
	ACTIVITY_IDLE_STATE,
};

const char *activity_kind_name(enum activity_kind kind);

struct activity {
	enum activity_kind kind;
	uint32_t name; /* In the model's string pool. */
	uint64_t ns;
};

enum {
	ACTIVITY_LIMIT = 8
};

/* Time by activity. Past the limit, the smallest gives way. A zeroed struct is empty. */
struct activity_sums {
	struct activity items[ACTIVITY_LIMIT];
	size_t count;
};

void activity_sums_add(struct activity_sums *sums, struct activity activity);

/* Largest first. */
void activity_sums_sort(struct activity_sums *sums);

/* Start with only scope set. */
struct activities {
	struct scope *scope;
	bool bursts_only; /* For an observer that does not hear every span. */
	struct map cpus;
	struct map threads; /* What each is inside, by tid. */
	uint64_t blind_until;
};

/* Take every event that an observer gets, and every span. */
void activities_note_event(struct activities *activities, const struct event *event, const struct task *task);
void activities_note_span(struct activities *activities, const struct state_span *span);

/* Returns the time that interrupt handlers took on a CPU within [from, to). */
uint64_t activities_interrupted(const struct activities *activities, uint16_t cpu, uint64_t from,
				uint64_t to);

/* Adds what is known by name of that time. A thread's system call or work includes its interrupts. */
void activities_sum(const struct activities *activities, uint16_t cpu, uint64_t from, uint64_t to,
		    struct activity_sums *sums);

/* Adds the system call or work that a thread is inside, if any, with that time. */
void activities_sum_thread(const struct activities *activities, int32_t tid, uint64_t ns,
			   struct activity_sums *sums);

/* Returns 0 if it is unknown. */
uint32_t activities_cpu_khz(const struct activities *activities, uint16_t cpu);

void activities_release(struct activities *activities);
