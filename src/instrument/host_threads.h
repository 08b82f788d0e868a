/* Tells when the library's threads are the only ones that a process has left. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

#define EXITER_NAME "schedscope-end"

/*
 * `listing` is /proc/self/task, or NULL to open it now. `exiter` is the thread that would then call exit().
 */
bool host_threads_have_ended(DIR *listing, pid_t exiter);
