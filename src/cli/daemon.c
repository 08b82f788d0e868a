/* schedscope daemon: runs it in this process, with our signals and with its log on standard error. */
#include "base/clock.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/daemon_flags.h"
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

static bool goes_on(void *context)
{
	struct flight *flight = context;

	messages_account(&flight->session->model.ledger);
	if (signals_take_snapshot_request())
		flight_request_snapshot(flight, UINT64_MAX, 0);
	return !signals_stop_requested();
}

static int run(const struct daemon_request *request)
{
	const struct daemon_options *options = &request->options;
	struct schedscope_error err;
	struct daemon *daemon = NULL;

	process_raise_file_limit();
	signals_install();

	int rc = messages_defer(&err);

	if (rc < 0 || (rc = daemon_start(options, &daemon, &err)) < 0)
		return rc == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);

	struct flight *flight = daemon_flight(daemon);

	record_print_triggers(flight);
	ui_say("Recording. Keeping the last %s, in at most %s. The socket is %s",
	       units_duration(options->flight.window).text, units_size(options->flight.memory).text,
	       options->socket);
	process_announce_ready(request->capture_flags.ready_fd);
	rc = session_run(flight->session, goes_on, flight, &err);
	if (rc == 0)
		rc = daemon_stop(daemon, &err);
	daemon_free(daemon);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

static int check(const struct daemon_options *options)
{
	struct schedscope_error err;

	process_raise_file_limit();

	int rc = daemon_check(options, &err);

	if (rc == 0)
		ui_say("The settings are valid.");
	else if (geteuid() != 0 && (rc == -EPERM || rc == -EACCES))
		ui_say("The settings are valid. Without root, what they ask of this kernel was not checked.");
	else
		return rc == -EINVAL ? ui_usage_error("%s", err.message) : ui_fail(&err);
	return EXIT_SUCCESS;
}

int daemon_main(int argc, char **argv)
{
	SCOPED(free) struct daemon_request *request = calloc(1, sizeof(*request));

	if (!flag_was_kept(request))
		return EXIT_FAILURE;
	request->options.log = record_log();
	request->options.raise_priority = raise_priority;

	int status = daemon_parse_flags(argc, argv, request);

	if (status == COMMAND_PROCEED)
		status = request->only_checks ? check(&request->options) : run(request);
	messages_flush(LAST_MESSAGES_TIMEOUT);
	daemon_request_release(request);
	return status;
}
