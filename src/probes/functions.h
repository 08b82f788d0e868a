/* Plans the probes of the functions that a spec names. */
#pragma once

#include "probes/code_file.h"
#include "probes/probe.h"

int functions_plan(struct probe_plan *plan, struct code_file *file, struct schedscope_error *err);
