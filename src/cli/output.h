/* A file that a command writes: an output file, or standard output. */
#pragma once

#include <stdint.h>

#include "base/output_file.h"

bool output_names_stdout(const char *path);

/* Returns whether the path names standard output, another descriptor, a pipe or a device. */
bool output_names_stream(const char *path);

/* "-" is stdout. A new file is private, and belongs to the user who called sudo. */
int output_open(struct output_file *output, const char *path, struct schedscope_error *err);

/* Fails now if output_open() would fail later. Pipes and devices are left alone. */
int output_check(const char *path, struct schedscope_error *err);

/* Gives the ids of whoever called sudo, or -1 for both. */
void output_find_owner(uid_t *owner, gid_t *group);

/* Returns the options that output_open() gives a file. */
struct output_file_options output_options(void);
