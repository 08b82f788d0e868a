#include "cli/record_start.h"

#include "cli/messages.h"
#include "cli/output.h"
#include "cli/process.h"
#include "cli/signals.h"
#include "cli/ui.h"

enum {
	EXEC_WAIT_MS = 20
};

/* An exec can hang on a file system. */
static int start_command(struct child *child, struct record_steps steps, struct schedscope_error *err)
{
	int rc = child_start(child, err);

	while (rc >= 0 && (rc = child_await_start(child, EXEC_WAIT_MS, err)) == 0 &&
	       !signals_stop_requested())
		rc = steps.drain(steps.context, err);
	return MIN(rc, 0);
}

int record_start(const struct record_request *request, struct child *child, struct record_steps steps,
		 struct schedscope_error *err)
{
	int rc = messages_defer(err);

	child->argv = request->command;
	child->stdout_to_stderr = output_names_stdout(request->path);
	child->nice = process_raise_priority();
	child->file_limit = process_raise_file_limit();
	if (rc < 0 || (rc = steps.open(steps.context, err)) < 0)
		return rc;
	signals_install();
	if ((rc = steps.begin(steps.context, err)) < 0 ||
	    (child->argv && (rc = start_command(child, steps, err)) < 0) ||
	    (steps.commit && (rc = steps.commit(steps.context, err)) < 0))
		return rc;
	process_announce_ready(request->capture_flags.ready_fd);
	return 0;
}

bool record_goes_on(struct child *child, struct schedscope_capture *capture)
{
	messages_account(&capture_model(capture)->ledger);
	if (signals_stop_requested() || child_has_ended(child))
		return false;
	/* A command sets the length itself, and ending the recording would end it. */
	if (child->argv || !capture_chosen_have_gone(capture))
		return true;
	ui_say("Stopped, since all the tasks that -p and --tid chose have ended.");
	return false;
}
