/* Tells the library's threads from the program's, by their names. That works across copies of the library. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

#define LOGGER_NAME "schedscope-log"
#define SINK_NAME "schedscope-out"
#define EXITER_NAME "schedscope-end"

/*
 * `listing` is /proc/self/task, or NULL to open it now. `exiter` is the thread that would then call exit().
 */
bool host_threads_have_ended(DIR *listing, pid_t exiter);

/* Returns whether the caller is a logger's thread, or that of its sink. */
bool is_logger_thread(void);
