/* Reads trace-cmd's trace.dat, through libtracecmd. */
#pragma once

#include "input/import.h"

extern const struct import_format trace_dat_format;
