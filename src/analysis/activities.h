/* The handlers, system calls and work that each CPU was in, from bursts of interrupts and tracepoints. */
#pragma once

#include "analysis/activity_sums.h"
#include "profile/scope.h"

/* Start with only scope set. */
struct activities {
	struct scope *scope;
	bool bursts_only; /* Tracepoints are ignored, since the observer does not see every span. */
	struct map cpus;
	struct map threads;   /* By tid: the system call or work that each is inside. */
	uint64_t last_detour; /* The end of the latest handler or detour on any CPU. */
	bool has_tracepoints;
	uint64_t blind_until; /* Tracepoints were lost up to this time. */
};

/* These take every event that an observer gets, and every span. */
void activities_note_event(struct activities *activities, const struct event *event, const struct task *task);
void activities_note_span(struct activities *activities, const struct state_span *span);

/* What took a CPU from the thread that held it. The three never add up to more than the time. */
struct detours {
	uint64_t irq_ns;
	uint64_t steal_ns;
	uint64_t memory_ns;
};

struct detours activities_find_detours(const struct activities *activities, uint16_t cpu, uint64_t from,
				       uint64_t to);

static inline struct detours activities_detours(const struct activities *activities, uint16_t cpu,
						uint64_t from, uint64_t to)
{
	return from < activities->last_detour ? activities_find_detours(activities, cpu, from, to)
					      : (struct detours){ 0 };
}

/* Names the handler, or the kind of handler, that had nine tenths of that time; NULL if none had. */
const char *activities_main_handler(const struct activities *activities, uint16_t cpu, uint64_t from,
				    uint64_t to);

/* Adds the CPU's named activities within [from, to). A system call or work includes its interrupts. */
void activities_sum(const struct activities *activities, uint16_t cpu, uint64_t from, uint64_t to,
		    struct activity_sums *sums);

/* Adds the system call or work that a thread is inside, if any, with that time. */
void activities_sum_thread(const struct activities *activities, int32_t tid, uint64_t ns,
			   struct activity_sums *sums);

/* Returns the CPU's latest frequency, or 0 if that is unknown. */
uint32_t activities_cpu_khz(const struct activities *activities, uint16_t cpu);

void activities_release(struct activities *activities);
