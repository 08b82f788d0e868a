/* How `record` starts and when it ends, whether it writes as it goes or keeps a window. */
#pragma once

#include "cli/child.h"
#include "cli/record_flags.h"

struct record_steps {
	int (*open)(void *context, struct schedscope_error *err);   /* Ctrl-C still kills us. */
	int (*begin)(void *context, struct schedscope_error *err);  /* The command comes next. */
	int (*drain)(void *context, struct schedscope_error *err);  /* While the command is slow to start. */
	int (*commit)(void *context, struct schedscope_error *err); /* Can be NULL. */
	void *context;
};

/* Returns once recording has begun, the command runs, and --ready-fd has been told. */
int record_start(const struct record_request *request, struct child *child, struct record_steps steps,
		 struct schedscope_error *err);

/* Call before each drain. False after a signal, and once the command or all the chosen tasks have ended. */
bool record_goes_on(struct child *child, struct schedscope_capture *capture);
