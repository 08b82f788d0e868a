/* Reads a trace.dat once in a trial, to learn whether it is sound and which buffer has the scheduler. */
#pragma once

#include <stdint.h>

#include "input/libtracecmd.h"

struct trace_dat_survey {
	int buffer;		/* TOP_BUFFER or the index of an instance: the first that has switches. */
	uint64_t records;	/* How many that one holds. */
	uint64_t other_records; /* How many the others hold. */
	bool has_switches;
	bool is_open;
	bool is_sound;
	bool has_too_many_cpus;
	bool is_big_endian;
	int cpu; /* Where the reading was when it ended. */
	uint64_t time;
};

/* `is_mended` says that the file is from trace_dat_mend(). A damaged file is no error here. */
int trace_dat_survey(const struct libtracecmd *library, int fd, bool is_mended, struct trace_dat_survey *out,
		     struct schedscope_error *err);
