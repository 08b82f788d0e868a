/* schedscope daemon */
#include "base/clock.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/daemon_flags.h"
#include "cli/messages.h"
#include "cli/signals.h"
#include "cli/ui.h"

#define LAST_MESSAGES_TIMEOUT (2 * NS_PER_S)

static void raise_priority(void)
{
	capture_flags_raise_priority();
}

static int run(const struct daemon_request *request)
{
	const struct daemon_options *settings = &request->options;
	struct schedscope_error err;
	struct daemon *daemon = NULL;

	capture_flags_raise_file_limit();
	signals_install();

	int rc = messages_defer(&err);

	if (rc < 0 || (rc = daemon_start(settings, &daemon, &err)) < 0)
		return rc == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	capture_flags_print_triggers(daemon_flight(daemon));
	ui_say("Recording. Keeping the last %s, in at most %s. The socket is %s",
	       units_duration(settings->flight.window).text, units_size(settings->flight.memory).text,
	       settings->socket);
	capture_flags_announce_ready(&request->capture_flags);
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

int daemon_main(int argc, char **argv)
{
	SCOPED(free) struct daemon_request *request = calloc(1, sizeof(*request));

	if (!flag_was_kept(request))
		return EXIT_FAILURE;
	request->options.log = capture_flags_log();
	request->options.raise_priority = raise_priority;

	int status = daemon_parse_flags(argc, argv, request);

	if (status == COMMAND_PROCEED)
		status = run(request);
	messages_flush(LAST_MESSAGES_TIMEOUT);
	daemon_request_release(request);
	return status;
}
