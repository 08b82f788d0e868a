/* Facts about the machine that we run on. */
#pragma once

#include <stddef.h>

#include "event/trace_format.h"

/* Returns `line`, holding the file's first line, or nothing if it cannot be read. */
char *machine_read_line(const char *path, char *line, size_t size);

/* Returns the number that a file starts with, or `otherwise`. */
long machine_read_number(const char *path, long otherwise);

/* Returns what a time namespace adds to a clock ("boottime", "monotonic"). BPF sees clocks without it. */
uint64_t machine_clock_offset(const char *clock);
uint64_t machine_clock_offset_of(int32_t pid, const char *clock);

/* Fills in all but the features. */
void machine_describe(struct machine_info *machine);
