/* The loaded BPF programs and their maps. */
#pragma once

#include <schedscope/capture.h>

#include "capture/attachments.h"
#include "capture/kernel.h"
#include "capture/ring.h"
#include "capture/task_filter.h"

/* What the user's options come to. */
struct programs_request {
	const struct schedscope_capture_options *options;
	struct capture_settings settings; /* Those about tasks. */
	struct task_filter tasks;
	struct globs globs;
	const struct event_set *events;
	struct warnings *warnings;
};

struct mapping {
	const void *bytes;
	size_t size;
};

/* A zeroed struct can be unloaded. */
struct programs {
	struct capture_bpf *skeleton;
	struct kernel_support support;
	uint32_t cpus;	/* Possible ones. */
	bool shows_log; /* libbpf's. */
	struct mapping stages;
	struct mapping tracepoint_stages; /* Empty without tracepoints, like the next and their ring. */
	struct mapping tracepoint_losses;
	struct mapping task_marks; /* Empty unless tasks are chosen. */
	struct ring event_ring;
	struct ring task_ring;
	struct ring tracepoint_ring;
	struct ring stack_ring; /* Empty without stacks. */
	int ring_fds[3];
	int stack_ring_fd;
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

bool programs_chose(const struct programs *programs, int32_t tid);
bool programs_chose_any(const struct programs *programs);

/* Returns how many tasks snapshots have found to be chosen. */
uint64_t programs_newly_chosen(const struct programs *programs);

/* Returns a descriptor from which to read a description of every task, or a negative errno value. */
int programs_open_snapshot(const struct programs *programs);

/* Likewise for a stack_record of every thread that is blocked. */
int programs_open_last_pass(const struct programs *programs);

/* Returns the program for a sampling perf event, or -1 if there is to be none. */
int programs_sampler_fd(const struct programs *programs);

uint64_t programs_lost_stacks(const struct programs *programs);

/* Has a CPU record what it runs. Returns 0, also for one that is offline, or a negative errno value. */
int programs_probe_cpu(const struct programs *programs, uint32_t cpu);

/* Replaces the record with that of the ancestor at which it stops. False if that is gone. */
bool programs_probe_cgroup(const struct programs *programs, struct cgroup_record *record);

/* The machine's name, if we are in a container that has another; else empty. */
const char *programs_host_name(const struct programs *programs);

/* Returns how often handlers have met that limit since the last call. */
uint64_t programs_take_limits_met(const struct programs *programs, enum handler_limit limit);

/* Returns how often the kernel has skipped a handler because that one was already running on the CPU. */
uint64_t program_missed_runs(int fd);

/* The sum of that over the scheduler's handlers. */
uint64_t programs_missed_runs(const struct programs *programs);

void programs_detach(struct programs *programs);
void programs_unload(struct programs *programs);
