/* schedscope status */
#include "cli/commands.h"
#include "cli/control_client.h"
#include "cli/flags.h"
#include "cli/ui.h"
#include "daemon/control.h"

static const char help[] = "Usage: schedscope status [OPTIONS]\n"
			   "\n"
			   "Shows the daemon's window, rates, losses and triggers.\n"
			   "\n"
			   "Options:\n"
			   "      --socket PATH     the daemon's (" DEFAULT_SOCKET_PATH ")\n"
			   "      --json            print JSON\n"
			   "  -h, --help            show this help\n"
			   "\n"
			   "Examples:\n"
			   "  sudo schedscope status\n";

enum {
	FLAG_SOCKET = FLAGS_LONG_ONLY,
	FLAG_JSON
};

static const struct option options[] = {
	{ "socket", required_argument, NULL, FLAG_SOCKET },
	{ "json", no_argument, NULL, FLAG_JSON },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

int status_main(int argc, char **argv)
{
	struct flags flags = { .argc = argc, .argv = argv, .options = options };
	const char *socket = DEFAULT_SOCKET_PATH, *request = "status";
	struct schedscope_error err;

	for (int flag; (flag = flags_next(&flags)) != FLAGS_END;) {
		if (flag == 'h') {
			fputs(help, stdout);
			return EXIT_SUCCESS;
		}
		if (flag == FLAG_SOCKET)
			socket = optarg;
		else if (flag == FLAG_JSON)
			request = "status json";
		else
			return flag == FLAGS_OPERAND
				       ? ui_usage_error("status takes no '%s'; name a socket with --socket",
							optarg)
				       : EXIT_USAGE;
	}

	SCOPED(close) int reply = control_client_send(socket, request, &err);
	int rc = reply < 0 ? reply : control_client_copy(reply, STDOUT_FILENO);

	if (rc < 0 && reply >= 0)
		error_from_write(&err, -rc, "the output");
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}
