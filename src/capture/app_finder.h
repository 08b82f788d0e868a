/*
 * Finds instrumented programs, attaches to them and lets them go, on a thread of its own, since a program can
 * make any of that slow. Only the first scan and closing are waited for, and not for long.
 */
#pragma once

#include <schedscope/common.h>

#include "capture/app.h"

struct app_finder;

/* With `asks_first`, programs come undecided, and none is opened before app_finder_admit(). */
int app_finder_open(bool asks_first, struct app_finder **out, struct schedscope_error *err);

/* Returns whether the programs that were already running have been found. */
bool app_finder_has_scanned(const struct app_finder *finder);

/* Returns a descriptor that is signalled when there are new programs, or admitted ones have been opened. */
int app_finder_fd(const struct app_finder *finder);

/* Returns a time by which every program that had called is ready for app_finder_take(). */
uint64_t app_finder_settled_until(struct app_finder *finder);

/* Returns the list of new programs. Each must later go to app_finder_let_go(). */
struct app *app_finder_take(struct app_finder *finder);

/* Enters in the ledger the programs that the finder has had to leave out since the last call. */
void app_finder_count_left_out(struct app_finder *finder, struct ledger *ledger);

/* Has the program opened. The caller must leave it alone until it is no longer APP_OPENING. */
void app_finder_admit(struct app_finder *finder, struct app *app);
void app_finder_let_go(struct app_finder *finder, struct app *app);

/* Lets go of the programs in the list too, whatever their stage. Accepts a NULL finder. */
void app_finder_close(struct app_finder *finder, struct app *list);
