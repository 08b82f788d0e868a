/* Signals that end a recording, or ask for a snapshot. They interrupt system calls. */
#pragma once

#include <stdbool.h>

/* Asking again more than a second later exits at once, for when the output is stuck. */
void signals_install(void);

bool signals_stop_requested(void);

/* Whether Ctrl-C has been typed at the terminal, and so has also reached the children in our process group.
 */
bool signals_interrupted_children(void);

/* SIGUSR2. Requests that come close together count as one. */
bool signals_take_snapshot_request(void);

/* Restores what we inherited, for a child about to exec. Async-signal-safe. */
void signals_restore(void);

/* For commands that just die of a signal: removes that file first, if the path is not NULL or empty then. */
void signals_remove_on_exit(const char *path);
