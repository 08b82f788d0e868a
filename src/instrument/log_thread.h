/*
 * The thread that reads the program's own rings and writes one set of files. It has a table of descriptors to
 * itself, so the program can neither see nor close those files. One caller at a time may use it.
 */
#pragma once

#include <stdatomic.h>

#include "instrument/log_file.h"

#define LOG_NO_TIMEOUT UINT64_MAX

struct log_options {
	const char *root; /* An absolute path. */
	unsigned formats;
	bool is_child; /* This and the next mean the same as in struct log_naming. */
	bool keeps_run_files;
	const _Atomic uint64_t *flush_period;
};

struct log_thread;

/* Returns once the files are open. */
int log_thread_start(struct log_options options, struct log_thread **out, struct schedscope_error *err);

/* Both return -ETIMEDOUT if the thread has not replied in time. They allocate nothing and take no lock. */
int log_thread_flush(struct log_thread *log, uint64_t timeout, struct schedscope_error *err);
int log_thread_finish(struct log_thread *log, uint64_t timeout, struct schedscope_error *err);

/*
 * A process ends with its last thread, and ours must not keep it alive. This has exit() called once the
 * program's threads have all ended, on a thread that shares their descriptors. Returns false if that moment
 * cannot be detected.
 */
bool log_thread_exit_with_host(struct log_thread *log);

/* Finishes the files, ends the thread and frees `log`. */
int log_thread_close(struct log_thread *log, struct schedscope_error *err);
