/* The client's end of the daemon's socket. */
#pragma once

#include <stdint.h>

#include <schedscope/common.h>

/* Returns a file in memory that holds the whole reply, so that a slow output cannot keep the daemon waiting.
 */
int control_client_send(const char *socket_path, const char *request, struct schedscope_error *err);

/* Copies all of such a file. Returns 0, or a negative errno value. */
int control_client_copy(int reply, int fd);
