/*
 * Stands before libc's _exit() and exec functions, which run no exit handlers, so that the logger can finish
 * its files. Without an open logger each call goes straight on.
 */
#pragma once

/* Finds the functions that we stand before. Looking them up later would not be safe in a signal handler. */
void exits_prepare(void);
