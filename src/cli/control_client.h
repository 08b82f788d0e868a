/* The client's end of the daemon's socket. */
#pragma once

#include <stdint.h>

#include <schedscope/common.h>

/* Returns a file in memory that holds the whole reply, so that a slow output cannot keep the daemon waiting.
 */
int asking_send(const char *socket_path, const char *request, struct schedscope_error *err);

/* Copies all of such a file. Returns 0, or a negative errno value. */
int asking_copy(int reply, int fd);
