/* Finds the fields of perf's records, whose layout depends on their event. */
#pragma once

#include "input/perf_header.h"

struct perf_sample {
	const struct perf_attr *attr;
	uint64_t time; /* 0 if the record has none. */
	int32_t pid;
	int32_t tid;
	uint32_t cpu;
	bool has_cpu;
	struct cursor raw; /* The tracepoint's own record; empty if there is none. */
};

/* The header must have an event. Both return false if the record is too short. */
bool perf_sample_read(const struct perf_header *header, struct cursor body, struct perf_sample *out);

/* Reads the fields with which records other than samples end. */
bool perf_sample_read_trailer(const struct perf_header *header, struct cursor body, struct perf_sample *out);
