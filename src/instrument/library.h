/* What all parts of the library share: one lock, a hook for the exit of threads, and a way to warn. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/macros.h"

void library_init(void (*on_thread_exit)(void *unused));

sigset_t library_lock(void);
void library_unlock_scoped(const sigset_t *previous);

/* Holds the lock until the end of the block. Signals are blocked meanwhile, so a handler may take it too. */
#define LIBRARY_LOCKED SCOPED(library_unlock) const sigset_t locked_ = library_lock()

/*
 * Returns whether the calling thread holds the lock. The program can have sections in functions that the
 * library calls, such as its own close() or malloc(), and those must not wait for the lock again.
 */
bool library_holds_lock(void);

/* Has on_thread_exit() called when the calling thread exits. */
void library_watch_thread(void);
void library_unwatch_threads(void);

/* Prints a problem that has no caller to be returned to. The library prints in no other way. */
void library_warn(const char *message);
