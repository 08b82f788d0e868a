/* Runs the daemon in this process: it gets our signals, and its log goes to standard error. */
#pragma once

#include "daemon/daemon.h"

/* Completes the options that the flags gave. `ready_fd` is negative for none. Returns the exit status. */
int daemon_run(struct daemon_options *options, int ready_fd);
