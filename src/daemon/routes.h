/* What the daemon answers over HTTP. No request changes anything. */
#pragma once

#include "daemon/http_shared.h"

/* Whether a client may see profiles, which name the processes and functions of the whole machine. */
enum clearance {
	CLEARED,
	WRONG_TOKEN,
	NO_TOKEN_SET
};

struct request {
	const char *method;
	const char *path;
	const char *seconds; /* NULL if not given. */
	int fd;
	enum clearance clearance;
};

struct reply {
	unsigned code;
	const char *type;
};

struct reply routes_answer(struct http_shared *shared, const struct request *request, FILE *body);
