/* The two kinds of file in which JIT compilers name their code. Both only grow, and are read part by part. */
#pragma once

#include "symbols/jit_code.h"

struct jit_part {
	const char *bytes; /* A NUL follows them. */
	size_t size;
	bool is_first;		   /* The part begins the file. */
	bool is_last;		   /* Nothing will ever follow. */
	struct jit_time written;   /* When the part was written. */
	uint64_t process_start;	   /* 0 if unknown. */
	uint64_t monotonic_offset; /* Turns CLOCK_MONOTONIC into the time of stacks, modulo 2^64. */
};

/* Takes lines of "START SIZE NAME", in hex. Returns where the next part must begin. */
size_t perf_map_parse(const struct jit_part *part, struct jit_code *code);

/* A zeroed struct is at the start of a file. */
struct jitdump {
	bool has_other_clock;
	bool is_damaged; /* Nothing more can be read. */
};

/* Returns where the next part must begin, which can be beyond this one. */
uint64_t jitdump_parse(struct jitdump *dump, const struct jit_part *part, struct jit_code *code);
