/* Turns writes to trace_marker into ftrace/print events. */
#pragma once

#include "ftrace/record_decode.h"

/* Works like record_decode(), for a record of struct marker_fields. */
struct tracepoint *marker_decode(const struct record_decoder *decoder, const uint8_t *raw, size_t size);
