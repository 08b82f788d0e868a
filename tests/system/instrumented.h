/* Instrumented programs with known behaviour. Each prints the facts that a test needs, as lines of JSON. */
#pragma once

#include <schedscope/instrument.h>

#include "workload.h"

/* Each list ends with a NULL name. */
extern const struct workload counting_scenes[], load_scenes[];

void busy_for(uint64_t cpu_ns);
void run_threads(void *(*function)(void *), size_t count);
