/* What the commands that read traces share. */
#pragma once

#include "cli/flags.h"
#include "cli/ui.h"
#include "export/feedback.h"

/* Returns feedback that prints messages, and shows a progress line while a long file is read. */
struct feedback input_flags_feedback(struct progress *progress);

/* Reads the argument of --from or --to. */
bool input_flags_moment(const struct flags *flags, struct moment *moment);
