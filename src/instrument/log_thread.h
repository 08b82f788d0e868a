/*
 * The thread that reads the program's own rings and writes one set of files. It has a table of descriptors to
 * itself, so the program can neither see nor close those files. One caller at a time may use it.
 */
#pragma once

#include <stdatomic.h>

#include "instrument/log_file.h"

#define LOG_NO_TIMEOUT UINT64_MAX

struct log_request {
	const char *root; /* Absolute. */
	unsigned formats;
	bool is_child; /* As in log_naming, like the next. */
	bool keeps_the_run;
	const _Atomic uint64_t *flush_period;
};

struct log_thread;

/* Returns once the files are open. */
int log_thread_start(struct log_request request, struct log_thread **out, struct schedscope_error *err);

/* Both return -ETIMEDOUT if the thread is still at it. They allocate nothing and take no lock. */
int log_thread_flush(struct log_thread *log, uint64_t timeout, struct schedscope_error *err);
int log_thread_finish(struct log_thread *log, uint64_t timeout, struct schedscope_error *err);

/*
 * A process ends with its last thread, and ours must not keep it alive. Once the program's threads have all
 * gone, this has exit() called, on a thread that shares their descriptors.
 * False if it cannot tell when that is.
 */
bool log_thread_outlive(struct log_thread *log);

/* Finishes the files first. */
int log_thread_close(struct log_thread *log, struct schedscope_error *err);
