/*
 * Takes processes and names from perf's own records. Their ids are those of perf's pid namespace, and the
 * tracepoints' are the kernel's, so they wait here until a sample has shown that the two agree.
 */
#pragma once

#include "input/perf_records.h"
#include "input/perf_sample.h"

struct perf_task {
	uint64_t time; /* 0 for a task that is older than the recording. */
	int32_t pid;
	int32_t tid;
	int32_t ppid;
	struct comm comm; /* Empty if the record does not give it. */
};

/* A zeroed struct has seen nothing. */
struct perf_tasks {
	enum {
		PERF_IDS_UNKNOWN,
		PERF_IDS_AGREE,
		PERF_IDS_DIFFER
	} ids;
	struct perf_task *waiting;
	size_t count;
	size_t capacity;
};

/* Takes a record of a name or of a fork. False if it is too short. */
bool perf_tasks_add(struct perf_tasks *tasks, const struct perf_header *header, struct perf_record record);

/* Takes a tracepoint's sample, and the time of its event. */
void perf_tasks_see(struct perf_tasks *tasks, struct import *import, const struct perf_sample *sample,
		    uint64_t event_time);

void perf_tasks_release(struct perf_tasks *tasks);
