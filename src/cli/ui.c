#include "cli/ui.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/messages.h"

#define REDRAW_PERIOD (190 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

#define ERROR_PREFIX "schedscope: "

static char error_prefix[TEXT_LINE_SIZE] = ERROR_PREFIX;
static bool shows_progress;

static void erase_progress(void)
{
	if (shows_progress)
		messages_write(STDERR_FILENO, ERASE_LINE);
	shows_progress = false;
}

#define DEFINE_PRINTER(name, prefix)                                                                         \
	void name(const char *format, ...)                                                                   \
	{                                                                                                    \
		char line[TEXT_LINE_SIZE];                                                                   \
                                                                                                             \
		TEXT_FORMAT(line, format);                                                                   \
		erase_progress();                                                                            \
		messages_write(STDERR_FILENO, "%s%s\n", prefix, line);                                       \
	}

DEFINE_PRINTER(ui_say, "")
DEFINE_PRINTER(ui_warn, "Warning: ")
DEFINE_PRINTER(ui_error, error_prefix)

void ui_set_place(const char *path, unsigned line)
{
	char escaped[TEXT_LINE_SIZE / 2];

	if (path)
		snprintf(error_prefix, sizeof(error_prefix),
			 ERROR_PREFIX "%s:%u: ", text_escape(path, escaped, sizeof(escaped)), line);
	else
		snprintf(error_prefix, sizeof(error_prefix), ERROR_PREFIX);
}

/* A terminal that is paused, or that we are in the background of, must not hold up the work. */
static bool can_draw(void)
{
	struct pollfd terminal = { .fd = STDERR_FILENO, .events = POLLOUT };
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp()) &&
	       poll(&terminal, 1, 0) == 1;
}

void progress_show(struct progress *progress, const char *format, ...)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct winsize window = { 0 };
	char line[TEXT_LINE_SIZE];

	if (now - progress->last_drawn < REDRAW_PERIOD)
		return;
	progress->last_drawn = now;
	if (!can_draw())
		return;
	TEXT_FORMAT(line, format);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	messages_write(STDERR_FILENO, ERASE_LINE "%.*s", (window.ws_col ? window.ws_col : 80) - 1, line);
	shows_progress = true;
}

void progress_clear(struct progress *progress)
{
	erase_progress();
}
