/* What a recording says, at its end, about what it does not hold. */
#pragma once

#include <schedscope/capture.h>

void record_print_losses(const struct schedscope_capture *capture,
			 const struct schedscope_capture_stats *stats);
