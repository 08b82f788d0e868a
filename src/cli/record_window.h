/* `record` as a flight recorder: it saves the window when a trigger fires, or else at the end. */
#pragma once

#include "cli/recording.h"

/* Opens the recording's session, and closes it again. Returns the exit status. */
int record_window(struct recording *recording);
