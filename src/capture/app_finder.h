/* Finds instrumented programs and attaches to them, on a thread of its own, since that can be slow. */
#pragma once

#include <schedscope/common.h>

#include "apps/app_reader.h"
#include "capture/credentials.h"

struct app {
	struct app *next;
	struct app_reader reader;
	int pidfd;
	uint64_t inode;
	struct credentials credentials; /* As they were when we attached. */
	bool has_trusted_user;		/* Root, or our own. */
	bool is_replaced;		/* The process has run another program since. */
};

struct app_finder;

int app_finder_open(struct app_finder **out, struct schedscope_error *err);

/* Waits, briefly, until the programs that were already running have been found. */
void app_finder_await_first_scan(struct app_finder *finder);

/* It is signalled when there are new programs. */
int app_finder_fd(const struct app_finder *finder);

/* Returns the list of the new ones, oldest first, each for app_finder_let_go(). */
struct app *app_finder_take(struct app_finder *finder);
void app_finder_let_go(struct app_finder *finder, struct app *app);

/* Accepts NULL. */
void app_finder_close(struct app_finder *finder);
