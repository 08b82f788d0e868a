/* Reads the tracepoints of a perf.data, as a file or as perf writes it to a pipe. */
#pragma once

#include "input/import.h"

extern const struct import_format perf_data_format;
