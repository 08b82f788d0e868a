/*
 * Interposes libc's _exit() and exec functions, which run no exit handlers, so that the logger can finish its
 * files. Without an open logger, each call goes straight to libc.
 */
#pragma once

/* Looks up libc's functions, which would not be safe later in a signal handler. */
void exits_prepare(void);
