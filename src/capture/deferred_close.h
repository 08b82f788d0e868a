/* Closes descriptors whose last close is slow, by leaving that to a process that holds nothing else. */
#pragma once

#include <stddef.h>

/* Sorts `fds`. If no process can be made, closes them the slow way. The caller gets no SIGCHLD. */
void deferred_close(int *fds, size_t count);
