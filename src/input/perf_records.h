/* Splits the data of a perf.data into records, and decompresses those that hold others. */
#pragma once

#include <zstd.h>

#include "input/cursor.h"
#include "input/input.h"

/* The kinds that perf itself adds to the kernel's. */
enum {
	PERF_USER_ATTR = 64,
	PERF_USER_TRACING_DATA = 66,
	PERF_USER_FINISHED_ROUND = 68,
	PERF_USER_ID_INDEX = 69,
	PERF_USER_AUXTRACE = 71,
	PERF_USER_FEATURE = 80,
	PERF_USER_COMPRESSED = 81,
	PERF_USER_COMPRESSED_2 = 83
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;
};

/* Start with input and end set. */
struct perf_records {
	struct input *input;
	uint64_t end;	 /* The offset at which the records end, or UINT64_MAX. */
	uint64_t offset; /* That of the present record, or of the one that holds it. */
	bool is_cut;
	ZSTD_DCtx *zstd; /* One stream runs through all the compressed records. */
	ZSTD_inBuffer packed;
	bool zstd_has_more;
	uint64_t unpacked_total;
	uint8_t *unpacked; /* Of these, [next, size) are left. */
	size_t next;
	size_t size;
};

/* The record lasts until the next call. Returns 1 after the last. */
int perf_records_next(struct perf_records *records, struct perf_record *out, struct schedscope_error *err);

/* Takes the bytes that follow a record of a pipe without being part of it. Returns 1 if they are cut. */
int perf_records_payload(struct perf_records *records, size_t size, struct cursor *out,
			 struct schedscope_error *err);

int perf_records_corrupt(const struct perf_records *records, const char *what, struct schedscope_error *err);

void perf_records_release(struct perf_records *records);
