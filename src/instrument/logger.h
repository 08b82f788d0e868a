/* The reader inside the program, which writes its own files. */
#pragma once

#include <stdbool.h>

void logger_before_fork(void);
void logger_after_fork(bool in_child);

/* A child logs to files of its own, from its first event on. */
void logger_resume(void);

/*
 * Finishes the files before the program is replaced or ends without its exit handlers. Safe in a signal
 * handler and after vfork(). It does nothing if `program` is given and cannot be run. If it returns true and
 * the program goes on, call logger_after_failed_exec().
 */
bool logger_before_leaving(const char *program);
void logger_after_failed_exec(void);

/* For each thread that library_watch_thread() was called on. */
void logger_leave_thread(void);
