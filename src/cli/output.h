/* A file that a command writes: an output file, or standard output. */
#pragma once

#include <stdint.h>

#include "base/output_file.h"

bool output_names_stdout(const char *path);

/* That, another descriptor, a pipe or a device. */
bool output_names_stream(const char *path);

/* "-" is stdout. A new file is private, and belongs to the user who called sudo. */
int output_open(struct output_file *output, const char *path, struct schedscope_error *err);

/* Fails now if output_open() would fail later. Pipes and devices are left alone. */
int output_check(const char *path, struct schedscope_error *err);

/* Whoever called sudo, or -1 for both. */
void output_find_owner(uid_t *owner, gid_t *group);

/* Call before the first write to a file that others can reach while it grows. */
void output_guard(const struct output_file *output);

/*
 * Fails if a guarded file does not hold the `size` bytes that were written. If it has lost its name
 * meanwhile, says so and points the label to where it is now; one with no name left is written anew.
 */
int output_verify(struct output_file *output, uint64_t size, struct schedscope_error *err);
