/* The reader inside the program, which writes its own files. */
#pragma once

#include <stdbool.h>

void logger_before_fork(void);
void logger_after_fork(bool in_child);

/* Opens a forked child's own files, if that is still to do. Call it before writing an event. */
void logger_resume(void);

/*
 * Finishes the files before the program is replaced or ends without its exit handlers. Safe in a signal
 * handler and after vfork(). It does nothing if `program` is given and cannot be run. If it returns true and
 * the program goes on, call logger_after_failed_exec().
 */
bool logger_before_exec_or_exit(const char *program);
void logger_after_failed_exec(void);

/* Call this at the exit of each thread that library_watch_thread() was called on. */
void logger_thread_exit(void);
