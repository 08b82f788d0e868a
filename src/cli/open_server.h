/* Serves one file on loopback, once, under a path that nobody can guess. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <schedscope/common.h>

enum {
	UI_PORT = 9001 /* The Perfetto UI's security policy lets it fetch from no other port. */
};

/* Start with only the first three set, and `listener` at -1. */
struct open_server {
	int fd;
	uint64_t size;
	const char *origin; /* Pages from there may read the file. */

	int listener;
	uint16_t port;
	char path[128];
	bool is_served;
};

/* A port of 0 is any that is free. `name` ends the path. It can be called again after a failure. */
int open_server_listen(struct open_server *server, uint16_t port, const char *name,
		       struct schedscope_error *err);

/* Returns once a client has got all of the file. */
int open_server_run(struct open_server *server, struct schedscope_error *err);

void open_server_close(struct open_server *server);
