/* The formats that hold one kind of stack, summed over the window. */
#pragma once

#include "export/export.h"
#include "profile/profile.h"

struct profile_export {
	struct profile profile;
	enum stack_kind kind;
	bool of_sections;
	uint64_t wall_start; /* 0 if unknown. */
	uint64_t duration;
	char host[MACHINE_TEXT_SIZE]; /* A label for pprof; can be empty. */
	bool out_of_memory;
};

/* Accepts NULL. */
void profile_export_free(struct profile_export *export);

/* A stack's weight in a flame graph: samples on CPU, and otherwise microseconds. */
uint64_t profile_weight(const struct profile_stack *stack);

/* False when out of memory. A flame graph needs the stacks in order of their names, from the thread's on. */
bool pprof_write(struct profile_export *export, FILE *out);
bool flame_graph_write(struct profile_export *export, FILE *out);

/* The steps of an export_format. */
int profiles_begin(struct export_job *job, struct schedscope_error *err);
int profiles_begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			   struct schedscope_error *err);
int profiles_end_machine(struct export_job *job, uint64_t time, struct schedscope_error *err);
void profiles_end(struct export_job *job, bool (*write)(struct profile_export *export, FILE *out));

#define PROFILE_FORMAT(format_name, dotted, binary, ending)                                                  \
	{                                                                                                    \
		.name = format_name, .extensions = dotted, .is_binary = binary, .is_profile = true,          \
		.begin = profiles_begin, .begin_machine = profiles_begin_machine,                            \
		.end_machine = profiles_end_machine, .end = ending                                           \
	}
