/* The functions of libtracecmd that we call. It is loaded only when a trace.dat is read. */
#pragma once

#include <traceevent/event-parse.h>

#include <schedscope/common.h>

#include "event/trace_format.h"

struct tracecmd_input;

enum {
	TRACECMD_NO_PLUGINS = 1,
	TOP_BUFFER = -1
};

/* Its installed header leaves out the clock, the machine and the pages, so the types are stated here. */
#define LIBTRACECMD_FUNCTIONS(X)                                                                             \
	X(struct tracecmd_input *, open_fd, int fd, int flags)                                               \
	X(void, close, struct tracecmd_input *)                                                              \
	X(void, set_loglevel, enum tep_loglevel)                                                             \
	X(struct tep_handle *, get_tep, struct tracecmd_input *)                                             \
	X(const char *, get_trace_clock, struct tracecmd_input *)                                            \
	X(const char *, get_uname, struct tracecmd_input *)                                                  \
	X(int, cpus, struct tracecmd_input *)                                                                \
	X(int, page_size, struct tracecmd_input *)                                                           \
	X(int, buffer_instances, struct tracecmd_input *)                                                    \
	X(struct tracecmd_input *, buffer_instance_handle, struct tracecmd_input *, int index)               \
	X(struct tep_record *, read_data, struct tracecmd_input *, int cpu)                                  \
	X(struct tep_record *, read_cpu_last, struct tracecmd_input *, int cpu)                              \
	X(int, set_cursor, struct tracecmd_input *, int cpu, unsigned long long offset)                      \
	X(void *, record_page, struct tracecmd_input *, struct tep_record *)                                 \
	X(void, free_record, struct tep_record *)
#define LIBTRACECMD_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);

struct libtracecmd {
	LIBTRACECMD_FUNCTIONS(LIBTRACECMD_MEMBER)
};

int libtracecmd_load(struct libtracecmd *library, struct schedscope_error *err);

/* One buffer of a trace.dat, with a place in each CPU's records. Set the first three, and zero the rest. */
struct dat_buffer {
	const struct libtracecmd *library;
	int fd;	   /* The caller keeps it. */
	int index; /* TOP_BUFFER, or that of an instance. */
	struct tracecmd_input *file;
	struct tracecmd_input *handle; /* The same as `file`, or an instance. */
	int cpus;
	uint64_t bytes_since_opening;
	struct tep_record *next[TRACE_MAX_CPUS]; /* NULL for a CPU that has ended. */
};

/* False if the library refuses the file, or if `cpus` is above the limit. */
bool dat_buffer_open(struct dat_buffer *buffer);

/* Moves on to the CPU's next record. That can replace the handles and every record. False if that fails. */
bool dat_buffer_advance(struct dat_buffer *buffer, int cpu);

void dat_buffer_close(struct dat_buffer *buffer);
