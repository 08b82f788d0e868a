#include "cli/recording.h"

#include "cli/messages.h"
#include "cli/output.h"
#include "cli/process.h"
#include "cli/signals.h"

enum {
	EXEC_WAIT_MS = 20
};

int recording_prepare(struct recording *recording, struct schedscope_error *err)
{
	struct child *child = &recording->child;
	int rc = messages_defer(err);

	child->argv = recording->request.command;
	child->stdout_to_stderr = output_names_stdout(recording->request.path);
	child->nice = process_raise_priority();
	child->file_limit = process_raise_file_limit();
	return rc;
}

/* An exec can hang on a file system, so the wait for it must not stop the draining. */
int recording_start_command(struct recording *recording, struct schedscope_error *err)
{
	struct child *child = &recording->child;

	if (!child->argv)
		return 0;

	int rc = child_start(child, err);

	while (rc >= 0 && (rc = child_await_start(child, EXEC_WAIT_MS, err)) == 0 &&
	       !signals_stop_requested())
		rc = session_step(&recording->session, 0, err);
	return MIN(rc, 0);
}

int recording_run(struct recording *recording, bool (*goes_on)(void *context), void *context,
		  struct schedscope_error *err)
{
	process_announce_ready(recording->request.capture_flags.ready_fd);
	recording->start = record_read_clocks();

	int rc = session_run(&recording->session, goes_on, context, err);

	progress_clear(&recording->progress);
	record_print_warnings(&recording->session);
	return rc;
}

bool recording_goes_on(struct recording *recording)
{
	messages_account(&recording->session.model.ledger);
	record_print_warnings(&recording->session);
	if (signals_stop_requested() || child_has_ended(&recording->child))
		return false;
	/* A command sets the length itself, and ending the recording would end it. */
	if (recording->child.argv || !session_filter_is_exhausted(&recording->session))
		return true;
	ui_say("Stopped, since all the tasks that -p and --tid chose have ended.");
	return false;
}
