/* The functions of libtracecmd that we call. It is loaded only when a trace.dat is read. */
#pragma once

#include <traceevent/event-parse.h>

#include <schedscope/common.h>

struct tracecmd_input;

enum {
	TRACECMD_NO_PLUGINS = 1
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
	X(void *, record_page, struct tracecmd_input *, struct tep_record *)                                 \
	X(void, free_record, struct tep_record *)
#define LIBTRACECMD_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);

struct libtracecmd {
	LIBTRACECMD_FUNCTIONS(LIBTRACECMD_MEMBER)
};

int libtracecmd_load(struct libtracecmd *library, struct schedscope_error *err);

/* Returns NULL if the library refuses the file. The caller keeps fd. */
struct tracecmd_input *libtracecmd_open(const struct libtracecmd *library, int fd);

/* Frees the record, and returns the next of that CPU, or NULL. */
struct tep_record *libtracecmd_next(const struct libtracecmd *library, struct tracecmd_input *buffer, int cpu,
				    struct tep_record *record);
