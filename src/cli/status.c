/* schedscope status */
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/control_client.h"
#include "cli/flag_values.h"
#include "cli/ui.h"
#include "daemon/control.h"

struct status_request {
	const char *socket;
	bool json;
};

#define FLAG_REQUEST struct status_request

static const struct flag flags[] = {
	HELP_TEXT("Usage: schedscope status [OPTIONS]\n"
		  "\n"
		  "Shows the daemon's window, rates, losses and triggers.\n"
		  "\n"
		  "Options:\n",
		  24),
	{ "socket", 0, "PATH", "the daemon's (" DEFAULT_SOCKET_PATH ")", AS_TEXT(socket) },
	{ "json", 0, NULL, "print JSON", AS_TRUE(json) },
	HELP_FLAG,
	HELP_TEXT("\n"
		  "Examples:\n"
		  "  sudo schedscope status\n",
		  0),
	{ 0 },
};

static bool refuse_operand(const struct flag *flag, char *word, void *request)
{
	ui_error("status takes no '%s'; name a socket with --socket", word);
	return false;
}

int status_main(int argc, char **argv)
{
	struct status_request request = { .socket = DEFAULT_SOCKET_PATH };
	struct schedscope_error err;
	int status = command_line_parse(&status_command, argc, argv, &request, NULL);

	if (status != COMMAND_PROCEED)
		return status;

	SCOPED(close)
	int reply = control_client_send(request.socket, request.json ? "status json" : "status", &err);
	int rc = reply < 0 ? reply : control_client_copy(reply, STDOUT_FILENO);

	if (rc < 0 && reply >= 0)
		error_from_write(&err, -rc, "the output");
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

const struct command status_command = {
	.name = "status",
	.summary = "show how the daemon is doing",
	.flags = flags,
	.take_operand = refuse_operand,
};
