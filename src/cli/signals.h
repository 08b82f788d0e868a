/* Signals that end a recording, or ask for a snapshot. They interrupt system calls. */
#pragma once

#include <stdbool.h>

/*
 * Installs the handlers. A second request to stop, over a second later, exits at once, in case the output is
 * stuck.
 */
void signals_install(void);

bool signals_stop_requested(void);

/*
 * Returns whether Ctrl-C was typed at the terminal, and so has also reached the children in our process
 * group.
 */
bool signals_interrupted_children(void);

/* Returns whether SIGUSR2 has come since the last call. Several count as one. */
bool signals_take_snapshot_request(void);

/* Restores what we inherited, for a child about to exec. Async-signal-safe. */
void signals_restore(void);

/* Has a signal that kills us remove that file first, unless the path is NULL or empty by then. */
void signals_remove_on_exit(const char *path);
