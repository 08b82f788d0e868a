/* Facts about the machine that we run on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	MACHINE_TEXT_SIZE = 65
};

/* The machine that a trace is of. Empty text and zeros are unknown. */
struct machine_info {
	char release[MACHINE_TEXT_SIZE];
	char version[MACHINE_TEXT_SIZE];
	char architecture[MACHINE_TEXT_SIZE];
	char name[MACHINE_TEXT_SIZE];
	char boot_id[MACHINE_TEXT_SIZE];
	uint32_t cpus;
	uint32_t page_size;
	int32_t timezone_minutes;
	uint32_t features;
	int32_t recorder_pid; /* In its own pid namespace. Its child is the recorded command. */
	/* Readings of three clocks at one moment. */
	uint64_t boottime;
	uint64_t monotonic;
	uint64_t realtime;
};

/* Takes a time on the trace's clock. */
static inline uint64_t machine_wall_time(const struct machine_info *machine, uint64_t time)
{
	return machine->realtime + time - machine->boottime;
}

/* Returns `line`, holding the file's first line, or nothing if it cannot be read. */
char *machine_read_line(const char *path, char *line, size_t size);

/* Returns the number that a file starts with, or `otherwise`. */
long machine_read_number(const char *path, long otherwise);

/* Returns what a time namespace adds to a clock ("boottime", "monotonic"). BPF sees clocks without it. */
uint64_t machine_clock_offset(const char *clock);
uint64_t machine_clock_offset_of(int32_t pid, const char *clock);

/* Fills in all but the features. */
void machine_describe(struct machine_info *machine);
