#include "cli/daemon_run.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/messages.h"
#include "cli/process.h"
#include "cli/record_text.h"
#include "cli/signals.h"
#include "cli/ui.h"

#define LAST_MESSAGES_TIMEOUT (2 * NS_PER_S)

static void raise_priority(void)
{
	process_raise_priority();
}

static int run(const struct daemon_options *options, int ready_fd)
{
	struct schedscope_error err;
	struct daemon *daemon = NULL;
	int rc = messages_defer(&err);

	if (rc < 0 || (rc = daemon_start(options, &daemon, &err)) < 0)
		return rc == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	record_print_triggers(daemon_flight(daemon));
	ui_say("Recording. Keeping the last %s, in at most %s. The socket is %s",
	       units_duration(options->flight.window).text, units_size(options->flight.memory).text,
	       options->socket);
	process_announce_ready(ready_fd);
	while (rc == 0 && !signals_stop_requested()) {
		rc = daemon_step(daemon, &err);
		messages_account(&capture_model(daemon_flight(daemon)->capture)->ledger);
		if (signals_take_snapshot_request())
			daemon_request_snapshot(daemon);
	}
	if (rc >= 0)
		rc = daemon_stop(daemon, &err);
	daemon_free(daemon);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

int daemon_run(struct daemon_options *options, int ready_fd)
{
	options->log = record_log();
	options->raise_priority = raise_priority;
	daemon_options_complete(options);
	process_raise_file_limit();
	signals_install();

	int status = run(options, ready_fd);

	messages_flush(LAST_MESSAGES_TIMEOUT);
	return status;
}
