/* Plans the probes of the USDT sites that a spec names. */
#pragma once

#include "probes/code_file.h"
#include "probes/probe.h"

int usdt_plan(struct probe_plan *plan, struct code_file *file, struct schedscope_error *err);
