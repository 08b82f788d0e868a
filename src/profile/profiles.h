/* What the formats share that hold one kind of stack, summed over the window. */
#pragma once

#include "profile/format.h"
#include "profile/profile.h"

struct profile_export {
	struct profile profile;
	enum stack_kind kind;
	bool of_sections;
	uint64_t wall_start; /* The wall-clock time of the window's start; 0 if unknown. */
	uint64_t duration;
	char host[MACHINE_TEXT_SIZE];  /* A label for pprof; can be empty. */
	struct cgroup_aliases aliases; /* These name the stacks' cgroups. */
};

/* Accepts NULL. */
void profile_export_free(struct profile_export *export);

/* These are the steps of an export_format that all profiles share. */
int profiles_begin(struct export_job *job, struct schedscope_error *err);
int profiles_begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			   struct schedscope_error *err);
int profiles_end_machine(struct export_job *job, uint64_t time, struct schedscope_error *err);

#define PROFILE_STEPS                                                                                        \
	.content = CONTENT_PROFILE, .begin = profiles_begin, .begin_machine = profiles_begin_machine,        \
	.end_machine = profiles_end_machine

/* A format's end() calls this. `write` gets the stacks sorted by name, and fails only without memory. */
bool profiles_end(struct export_job *job, bool (*write)(struct profile_export *export, FILE *out));
