/* Finds out what this machine can record, by trying each feature. */
#pragma once

#include <stdbool.h>

/* Hears of each requirement. `problem` is NULL if it is met, and otherwise gives the cause and the fix. */
typedef void feature_probe_listener(void *context, const char *feature, const char *problem);

/* Returns whether the scheduler can be recorded. If not, nothing else is tried. */
bool feature_probe_run(bool verbose, feature_probe_listener *tell, void *context);
