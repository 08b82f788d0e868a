/* What the commands that read traces share. */
#pragma once

#include "cli/flag_values.h"
#include "cli/ui.h"
#include "export/feedback.h"

/* Returns feedback that prints messages, and shows a progress line while a long file is read. */
struct feedback input_flags_feedback(struct progress *progress);

/* For the rows of --from and --to. */
#define AS_MOMENT(member) TO_MEMBER(input_flags_read_moment, struct moment, member)
#define MOMENT_HELP "1.5s from the start, 10:39:55.2, or\n2026-03-01T10:39:55Z"

flag_parser input_flags_read_moment;
