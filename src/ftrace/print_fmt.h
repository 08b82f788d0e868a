/* What a tracepoint's print format says about its fields that their types do not. */
#pragma once

#include <traceevent/event-parse.h>

#include "ftrace/format.h"

/* Refines the fields' shapes, and gives them the names of their values. Returns false when out of memory. */
bool print_fmt_apply(const struct format_parser *parser, const struct tep_print_fmt *print,
		     struct format *format);
