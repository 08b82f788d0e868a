/* How `record` starts and when it ends, whether it writes as it goes or keeps a window. */
#pragma once

#include "cli/child.h"
#include "cli/record_flags.h"
#include "cli/record_text.h"
#include "cli/ui.h"

struct recording {
	struct record_request request;
	struct session session;
	struct child child;
	struct progress progress;
	struct record_clocks start;
};

/* Readies the process for draining. Threads that start after this inherit its priority. */
int recording_prepare(struct recording *recording, struct schedscope_error *err);

/* Returns once the command runs, if there is one. The session must have started, and is drained meanwhile. */
int recording_start_command(struct recording *recording, struct schedscope_error *err);

/* Tells --ready-fd, and runs the session while `goes_on` returns true. The caller then stops the session. */
int recording_run(struct recording *recording, bool (*goes_on)(void *context), void *context,
		  struct schedscope_error *err);

/* Returns false after a signal, and once the command or all the tasks of the filter have ended. */
bool recording_goes_on(struct recording *recording);
