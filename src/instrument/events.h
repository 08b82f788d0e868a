/* Writes a thread's records. */
#pragma once

#include <stdbool.h>

#include <schedscope/instrument.h>

/* Begins a section, after moving the thread to a ring that can grow to `ring_size`. */
void events_begin_sized(const char *name, uint32_t ring_size);
void events_end_with(const struct schedscope_value *values, size_t count);

struct section_name {
	char text[12];
};

struct section_name events_name_of_id(uint32_t id);

void events_thread_exit(void);

/*
 * Makes the calling thread start anew in the child of a fork. Returns false if a signal handler forked in the
 * middle of a record.
 */
bool events_reset_after_fork(void);
