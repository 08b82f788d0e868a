/* What a perf.data says of its events and its machine. A file has it in sections, and a pipe in records. */
#pragma once

#include <traceevent/event-parse.h>

#include "input/cursor.h"
#include "input/import.h"

#define PERF_SECTION_LIMIT (64 << 20)

enum perf_feature {
	PERF_FEATURE_TRACING_DATA = 1,
	PERF_FEATURE_HOSTNAME = 3,
	PERF_FEATURE_RELEASE = 4,
	PERF_FEATURE_ARCHITECTURE = 6,
	PERF_FEATURE_CPUS = 7,
	PERF_FEATURE_DIRECTORY = 24,
	PERF_FEATURE_CLOCK_DATA = 29
};

/* How the records of one event are laid out. */
struct perf_attr {
	uint64_t sample_type;
	uint64_t read_format;
	bool is_tracepoint;
	bool has_trailers; /* Records other than samples end with some of a sample's fields. */
};

/* Start with only import set. */
struct perf_header {
	struct import *import;
	struct perf_attr **attrs;
	size_t attr_count;
	size_t attr_capacity;
	struct map attrs_by_id;
	struct tep_handle *tep; /* NULL until the formats have been read. */
	uint64_t data_start;	/* Where a file's records are. A file that was never finished has no end. */
	uint64_t data_end;
};

int perf_header_add_attr(struct perf_header *header, struct cursor attr, struct cursor ids,
			 struct schedscope_error *err);
int perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor contents,
			    struct schedscope_error *err);

/* Reads all the sections of a file. */
int perf_header_read(struct perf_header *header, int fd, struct schedscope_error *err);

void perf_header_release(struct perf_header *header);
