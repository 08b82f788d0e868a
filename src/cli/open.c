/* schedscope open: its flags, its link, and the browser. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/open_server.h"
#include "export/ui_trace.h"
#include "render/words.h"

#define USUAL_UI "https://ui.perfetto.dev"

enum {
	LONGEST_UI = 256,
	NOT_GIVEN = -1
};

/* The command line, as far as it has been read. */
struct open_flags {
	struct report_request request;
	struct input_choices choices;
	const char *ui;
	int32_t port;
	bool has_no_browser;
};

static bool take_input(const struct flag *flag, char *path, void *target)
{
	return flag_add_text(flag, path, &((struct open_flags *)target)->choices.paths);
}

static bool take_ui(const struct flag *flag, char *url, void *target)
{
	bool is_web = text_starts_with(url, "https://") || text_starts_with(url, "http://");
	const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~:/[]%?=&";

	if (!is_web || url[strspn(url, plain)] || strlen(url) >= LONGEST_UI) {
		ui_error("--ui takes the address of a Perfetto UI, such as " USUAL_UI);
		return false;
	}
	*(const char **)target = url;
	return true;
}

#define FLAG_REQUEST struct open_flags

static const struct flag flags[] = {
	HELP_TEXT(
		"Usage: schedscope open [INPUT...] [OPTIONS]\n"
		"\n"
		"Opens a trace (trace.pftrace) in the Perfetto UI, zoomed to its worst finding. Prints the link,\n"
		"serves the trace on loopback until the browser has it, and ends. Nothing is uploaded.\n"
		"\n"
		"Options:\n",
		25),
	{ "at", 0, "T", "zoom to the wait at this time: " MOMENT_HELP, AS_MOMENT(request.at) },
	{ "from", 0, "T", AS_THE_NEXT, AS_MOMENT(request.from) },
	{ "to", 0, "T", "open this part only", AS_MOMENT(request.to) },
	{ "tid", 0, "TID", AS_THE_NEXT, AS_IDS(choices.tids) },
	{ "pid", 'p', "PID", AS_THE_NEXT, AS_IDS(choices.pids) },
	{ "comm", 0, "GLOB", "zoom to a wait of these threads; repeatable", AS_TEXTS(choices.comms),
	  .column = 46 },
	{ "cgroup", 0, "PATH", "and of those in this cgroup or below it; repeatable",
	  AS_TEXTS(choices.cgroups) },
	{ "machine", 0, "N", "of a merged trace, from 0",
	  TO_MEMBER(input_flags_read_machine, struct report_request, request) },
	{ "no-browser", 0, NULL, "only print the link, and wait", AS_TRUE(has_no_browser) },
	{ "ui", 0, "URL", "use your own copy of the UI (" USUAL_UI ")",
	  TO_MEMBER(take_ui, const char *, ui) },
	{ "port", 0, "N", "listen here (9001); 0 is any. The browser needs 9001 forwarded to it",
	  AS_NUMBER(port, 0, UINT16_MAX) },
	HELP_FLAG,
	HELP_TEXT("\n"
		  "Examples:\n"
		  "  schedscope open trace.pftrace --comm redis-server\n"
		  "  schedscope open /var/lib/schedscope --at 11:00:02\n",
		  0),
	{ 0 },
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

/* sudo drops the variables of SSH, but a machine with no display is not the user's own either. */
static bool is_remote(void)
{
	return variable("SSH_CONNECTION") || (!variable("DISPLAY") && !variable("WAYLAND_DISPLAY"));
}

/* A forward can lead to any port, so on a remote machine it does not matter if the UI's own is taken. */
static int start_listening(const struct open_flags *given, struct open_server *server,
			   struct schedscope_error *err)
{
	const char *name = basename(given->request.paths[0]);
	int rc = open_server_listen(server, given->port == NOT_GIVEN ? UI_PORT : (uint16_t)given->port,
				    *name ? name : "trace", err);

	if (rc != -EADDRINUSE || given->port != NOT_GIVEN)
		return rc;
	if (is_remote())
		return open_server_listen(server, 0, *name ? name : "trace", err);
	return error_set(
		err, rc,
		"port %d is in use, and the Perfetto UI fetches from no other; end what listens there, "
		"such as another 'schedscope open' or a trace processor",
		UI_PORT);
}

static void say_forward(uint16_t port)
{
	const char *user = variable("SUDO_USER") ? variable("SUDO_USER") : variable("USER");
	const char *connection = variable("SSH_CONNECTION");
	char host[256] = "", ssh_port[8] = "22";

	if (!connection || sscanf(connection, "%*s %*s %255s %7s", host, ssh_port) != 2)
		gethostname(host, sizeof(host) - 1);

	bool is_usual = strcmp(ssh_port, "22") == 0;

	ui_say("%s, run this on the machine with your browser, and then open the link there:",
	       connection ? "You are connected by SSH. To reach the trace" : "If this is a remote machine");
	ui_say("  ssh -N -L %d:127.0.0.1:%u %s%s%s%s%s%s", UI_PORT, port, is_usual ? "" : "-p ",
	       is_usual ? "" : ssh_port, is_usual ? "" : " ", user ? words_for_shell(user).text : "",
	       user ? "@" : "", words_for_shell(host).text);
}

/* The browser outlives us, so it gets neither our terminal's signals nor our output. */
static void start_browser(char *link)
{
	char program[] = "xdg-open";
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);

	int error = posix_spawnp(&pid, program, &actions, &attributes, (char *[]){ program, link, NULL },
				 environ);

	if (error)
		ui_warn("cannot run xdg-open (%s); open the link yourself", strerror(error));
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
}

static void announce(const struct open_flags *given, const struct ui_trace *trace,
		     const struct open_server *server)
{
	char link[TEXT_LINE_SIZE];

	snprintf(link, sizeof(link), "%s%s#!/?url=http://127.0.0.1:%d%s%s", given->ui,
		 strcmp(given->ui, server->origin) == 0 ? "/" : "", UI_PORT, server->path,
		 trace->parameters.text);
	puts(link);
	fflush(stdout);
	ui_say("%s", trace->subject.text);
	if (is_remote() || server->port != UI_PORT)
		say_forward(server->port);
	else if (!given->has_no_browser && geteuid() == 0 && variable("SUDO_USER"))
		ui_say("Under sudo a browser would run as root, so open the link yourself.");
	else if (!given->has_no_browser)
		start_browser(link);
	ui_say("Waiting for the browser to fetch %s. Ctrl-C ends this.", units_size(trace->size).text);
}

static int serve(const struct open_flags *given, const struct ui_trace *trace, struct schedscope_error *err)
{
	const char *host = strstr(given->ui, "//") + 2;
	char origin[LONGEST_UI];
	struct open_server server = { trace->fd, trace->size, origin, .listener = -1 };

	snprintf(origin, sizeof(origin), "%.*s", (int)(host + strcspn(host, "/?") - given->ui), given->ui);

	int rc = start_listening(given, &server, err);

	if (rc == 0) {
		announce(given, trace, &server);
		signal(SIGPIPE, SIG_IGN);
		rc = open_server_run(&server, err);
	}
	open_server_close(&server);
	return rc;
}

static int run(struct open_flags *given)
{
	struct ui_trace trace = { .fd = -1 };
	struct progress progress = { 0 };
	struct schedscope_error err;

	input_flags_fill_request(&given->choices, &given->request);
	given->request.feedback = input_flags_feedback(&progress);
	input_flags_allow_many_files();

	int rc = ui_trace_make(&trace, &given->request, &err);

	if (rc == 0)
		rc = serve(given, &trace, &err);
	ui_trace_release(&trace);
	return rc < 0 ? ui_fail(&err) : EXIT_SUCCESS;
}

int open_main(int argc, char **argv)
{
	struct open_flags given = { .ui = USUAL_UI, .port = NOT_GIVEN };
	const struct report_request *request = &given.request;
	int status = command_line_parse(&open_command, argc, argv, &given, NULL);

	if (status == COMMAND_PROCEED &&
	    (status = input_flags_check_times(request->from, request->to, request->at)) == EXIT_SUCCESS)
		status = run(&given);
	input_flags_release(&given.choices);
	return status;
}

const struct command open_command = {
	.name = "open",
	.summary = "show a trace's worst wait in the Perfetto UI",
	.flags = flags,
	.take_operand = take_input,
};
