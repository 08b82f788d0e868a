#include "cli/top_terminal.h"

#include <signal.h>
#include <termios.h>

#include "base/file.h"
#include "base/text.h"

static const int fatal_signals[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGUSR1,
				     SIGSEGV, SIGALRM, SIGXCPU, SIGXFSZ, SIGIO,	 SIGPWR, SIGSYS };

/* ncurses must not be called from a signal handler, so what restores the terminal is made beforehand. */
static struct {
	struct termios modes;
	char text[256];
	struct sigaction inherited[NSIG];
} saved;

static void restore_and_die(int number)
{
	tcsetattr(STDIN_FILENO, TCSANOW, &saved.modes);
	file_write(STDOUT_FILENO, saved.text, strlen(saved.text));
	sigaction(number, &saved.inherited[number], NULL);
	raise(number);
}

static void guard(const struct curses *curses)
{
	static const char *const resets[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	for (size_t i = 0; i < ARRAY_SIZE(resets); i++) {
		const char *reset = curses->tigetstr(resets[i]);

		/* A delay, as in "$<2>", is not for the terminal to see. */
		if (reset)
			text_append(saved.text, sizeof(saved.text), "%.*s", (int)strcspn(reset, "$"), reset);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		int number = fatal_signals[i];

		if (sigaction(number, NULL, &saved.inherited[number]) == 0 &&
		    saved.inherited[number].sa_handler != SIG_IGN)
			sigaction(number, &(struct sigaction){ .sa_handler = restore_and_die }, NULL);
	}
}

int terminal_open(struct terminal *terminal, struct schedscope_error *err)
{
	const struct curses *curses = &terminal->curses;

	tcgetattr(STDIN_FILENO, &saved.modes);
	if (!(terminal->screen = curses->newterm(NULL, stdout, stdin)))
		return error_set(
			err, -ENOTTY,
			"this machine does not know the terminal '%s'; set TERM=xterm, or pipe into cat",
			getenv("TERM"));
	guard(curses);
	/* A window of the screen's size is resized with it. */
	if (!(terminal->window = curses->newwin(0, 0, 0, 0)))
		return error_no_memory(err);
	curses->cbreak();
	curses->noecho();
	curses->curs_set(0);
	curses->set_escdelay(25);
	curses->keypad(terminal->window, true);
	curses->nodelay(terminal->window, true);
	return 0;
}

void terminal_close(struct terminal *terminal)
{
	if (!terminal->screen)
		return;
	terminal->curses.endwin();
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &saved.inherited[fatal_signals[i]], NULL);
	terminal->curses.delscreen(MOVE(terminal->screen));
	terminal->window = NULL;
}
