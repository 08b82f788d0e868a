/* The loaded BPF programs and their maps. */
#pragma once

#include <schedscope/capture.h>

#include "capture/cpu_groups.h"
#include "capture/kernel.h"
#include "capture/ringbuf.h"
#include "capture/task_filter.h"
#include "capture/tracepoint_attachments.h"

/* The task filter and the sources fill this in before the programs are loaded. */
struct programs_request {
	const struct schedscope_capture_options *options;
	struct capture_settings settings; /* Loading adds the settings that depend on the kernel. */
	struct task_filter tasks;
	struct globs globs;
	const struct tracepoint_set *tracepoints;
	struct warnings *warnings;
};

enum {
	PACKET_HANDLER_COUNT = 4
};

struct mapping {
	const void *bytes;
	size_t size;
};

/* A zeroed struct can be unloaded. */
struct programs {
	struct capture_bpf *skeleton;
	struct capture_shared *shared;
	struct kernel_support support;
	uint32_t cpus;	/* Counts the possible CPUs. */
	bool shows_log; /* libbpf's log is not silenced. */
	struct mapping stages;
	/* Without tracepoints, their two mappings and their ring are empty. */
	struct mapping tracepoint_stages;
	struct mapping tracepoint_losses;
	struct mapping task_marks; /* It is empty without a task filter. */
	struct ringbuf event_ring;
	struct cpu_groups groups;
	struct ringbuf group_rings[GROUP_LIMIT];
	uint32_t group_ring_count; /* A single group has none, and uses the event ring. */
	struct ringbuf task_ring;
	struct ringbuf tracepoint_ring;
	struct ringbuf stack_ring; /* It is empty without stacks. */
	struct attachments attachments;
	size_t description_size;
	bool in_pid_namespace;
};

int programs_load(struct programs *programs, struct programs_request *request, struct schedscope_error *err);

/* Attaches the scheduler's handlers. Those of the user's tracepoints do nothing until switched on. */
int programs_attach(struct programs *programs, struct schedscope_error *err);
void programs_switch_on_tracepoints(struct programs *programs);

/* Has the handlers send the path of each cgroup again, before they next mention it. */
void programs_redescribe_cgroups(struct programs *programs);

/* Likewise for the objects of sleeps. */
void programs_redescribe_objects(struct programs *programs);

/* Returns how many bytes wait in the groups' rings. */
size_t programs_group_backlog(const struct programs *programs);

/* Returns whether a ring of the scheduler's records is more than half full. */
bool programs_are_strained(const struct programs *programs);

bool programs_filter_matches(const struct programs *programs, int32_t tid);
bool programs_filter_matched_any(const struct programs *programs);

/* Returns how many tasks snapshots have added to those that match the task filter. */
uint64_t programs_new_matches(const struct programs *programs);

/* Returns a descriptor from which to read a description of every task, or a negative errno value. */
int programs_open_snapshot(const struct programs *programs);

/*
 * Returns a descriptor from which to read a stack_record of every sleeping thread, or a negative errno value.
 */
int programs_open_last_pass(const struct programs *programs);

/* Returns a descriptor from which to read a sleep_record of each sleeper, or a negative errno value. */
int programs_open_sleepers(const struct programs *programs, const struct sleeper_pass *pass);

/*
 * Returns one of the handlers of softirqs and packets, which programs_attach() leaves out, or -1 if it is not
 * loaded. Each relies on those before it.
 */
int programs_packet_handler_fd(const struct programs *programs, size_t index);

/* Returns the program for a sampling perf event, or -1 if there is to be none. */
int programs_sampler_fd(const struct programs *programs);

uint64_t programs_lost_stacks(const struct programs *programs);

/* Has a CPU record what it runs. Returns 0, also for one that is offline, or a negative errno value. */
int programs_probe_cpu(const struct programs *programs, uint32_t cpu);

/* Replaces the record with that of the ancestor at which it stops. Returns false if that ancestor is gone. */
bool programs_probe_cgroup(const struct programs *programs, struct cgroup_record *record);

/* Returns the machine's name if we are in a container that has another, and otherwise "". */
const char *programs_host_name(const struct programs *programs);

/* Returns how often handlers have met that limit since the last call. */
uint64_t programs_take_limits_met(const struct programs *programs, enum handler_limit limit);

/* Returns the sum of kernel_missed_runs() over the scheduler's handlers. */
uint64_t programs_missed_runs(const struct programs *programs);

void programs_detach(struct programs *programs);
void programs_unload(struct programs *programs);
