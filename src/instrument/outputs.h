/* One set of a logger's files, and the model that fills them. */
#pragma once

#include <schedscope/common.h>

#include "instrument/log_file.h"
#include "model/model.h"

struct outputs;

/* Takes a set of schedscope_format, or 0 if `root` is a whole name. */
int outputs_open(const char *root, unsigned formats, const struct log_naming *naming, uint64_t now,
		 struct outputs **out, struct schedscope_error *err);

struct model *outputs_model(struct outputs *outputs);

/*
 * Writes the buffers that are full. False if a full disk or pipe has left some unwritten; a later call goes
 * on at the same byte. `timeout` is how long to wait for a pipe, here and below.
 */
bool outputs_write(struct outputs *outputs, uint64_t timeout);

/* For both, the model must have had every event up to `time`. */
int outputs_flush(struct outputs *outputs, uint64_t time, uint64_t timeout, struct schedscope_error *err);
int outputs_close(struct outputs *outputs, uint64_t time, uint64_t timeout, struct schedscope_error *err);

/* Returns the schedscope_format of that name, or 0. */
unsigned outputs_format_named(const char *name);
