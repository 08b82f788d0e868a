#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/macros.h"

typedef void signal_handler(int number, siginfo_t *info, void *context);

static signal_handler request_stop, request_snapshot, only_interrupt;

static struct handled_signal {
	int number;
	signal_handler *handler;
	struct sigaction inherited;
} handled[] = {
	{ .number = SIGINT, .handler = request_stop },	  { .number = SIGTERM, .handler = request_stop },
	{ .number = SIGHUP, .handler = request_stop },	  { .number = SIGCHLD, .handler = only_interrupt },
	{ .number = SIGPIPE, .handler = only_interrupt }, { .number = SIGUSR2, .handler = request_snapshot },
};

static _Atomic bool wants_snapshot, came_from_terminal;
static _Atomic uint64_t first_request;

/* One Ctrl-C can arrive twice, from the terminal and through sudo. */
static void request_stop(int number, siginfo_t *info, void *context)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (number == SIGINT && info->si_code == SI_KERNEL)
		came_from_terminal = true;
	if (!first_request)
		first_request = now;
	else if (now - first_request > NS_PER_S)
		_exit(128 + number);
}

static void request_snapshot(int number, siginfo_t *info, void *context)
{
	wants_snapshot = true;
}

static void only_interrupt(int number, siginfo_t *info, void *context)
{
}

void signals_install(void)
{
	for (struct handled_signal *entry = handled; entry < handled + ARRAY_SIZE(handled); entry++) {
		sigaction(entry->number, NULL, &entry->inherited);
		/*
		 * SIGHUP stays ignored under nohup. An ignored SIGINT only comes from a script's `&`, and
		 * that script will send us one.
		 */
		if (entry->number != SIGHUP || entry->inherited.sa_handler != SIG_IGN)
			sigaction(
				entry->number,
				&(struct sigaction){ .sa_sigaction = entry->handler, .sa_flags = SA_SIGINFO },
				NULL);
	}
}

bool signals_stop_requested(void)
{
	return first_request != 0;
}

bool signals_interrupted_children(void)
{
	return came_from_terminal && handled[0].inherited.sa_handler != SIG_IGN;
}

bool signals_take_snapshot_request(void)
{
	return atomic_exchange(&wants_snapshot, false);
}

void signals_restore(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		sigaction(handled[i].number, &handled[i].inherited, NULL);
}

static const char *_Atomic doomed_path;

static void remove_and_die(int number)
{
	if (doomed_path)
		unlink(doomed_path);
	raise(number);
}

void signals_remove_on_exit(const char *path)
{
	struct sigaction action = { .sa_handler = remove_and_die, .sa_flags = (int)SA_RESETHAND }, inherited;

	doomed_path = path;
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		if (handled[i].handler == request_stop &&
		    sigaction(handled[i].number, NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
			sigaction(handled[i].number, &action, NULL);
}
