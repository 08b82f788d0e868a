/* Writes to trace_marker, as ftrace/print events. */
#pragma once

#include "ftrace/record_decode.h"

/* Like translation_run(), for a record of struct marker_fields. */
struct tracepoint *marker_decode(const struct record_decoder *decoder, const uint8_t *raw, size_t size);
