#include "cli/messages.h"

#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "base/worker.h"

#define QUEUE_LIMIT MIB

struct message {
	struct job job;
	int fd;
	char *text; /* If this is NULL, the descriptor is closed. */
};

static struct worker writer;
static uint64_t dropped, dropped_entered, dropped_told;

static void deliver(struct job *job)
{
	const struct message *message = (struct message *)job;

	if (message->text)
		file_write(message->fd, message->text, strlen(message->text));
	else
		close(message->fd);
}

static void free_delivered(void)
{
	for (struct job *job; (job = worker_take_done(&writer)); free(job))
		free(((struct message *)job)->text);
}

/* Takes over the text. Only standard error's messages are many enough to be dropped. */
static void submit(int fd, char *text)
{
	struct message message = { { .run = deliver, .bytes = sizeof(message) + (text ? strlen(text) : 0) },
				   fd,
				   text };
	struct message *copy = NULL;

	if (!writer.is_running) {
		deliver(&message.job);
	} else if ((fd == STDERR_FILENO && worker_backlog(&writer) > QUEUE_LIMIT) ||
		   !(copy = malloc(sizeof(*copy)))) {
		dropped++;
	} else {
		free_delivered();
		*copy = message;
		worker_submit(&writer, &copy->job);
		return;
	}
	free(text);
}

int messages_defer(struct schedscope_error *err)
{
	return worker_start(&writer, "schedscope-log", err);
}

void messages_flush(uint64_t timeout_ns)
{
	if (!writer.is_running)
		return;
	for (uint64_t start = clock_ns(CLOCK_MONOTONIC); worker_backlog(&writer); clock_sleep(NS_PER_MS))
		if (clock_ns(CLOCK_MONOTONIC) - start > timeout_ns)
			return;
	worker_stop(&writer);
	free_delivered();
}

void messages_write(int fd, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) >= 0)
		submit(fd, text);
	va_end(args);
}

void messages_close(int fd)
{
	submit(fd, NULL);
}

void messages_account(struct ledger *ledger)
{
	ledger_add(ledger, LEFT_OUT_LOG_LINES, dropped - dropped_entered);
	dropped_entered = dropped;
	if (dropped == dropped_told || (writer.is_running && worker_backlog(&writer) > QUEUE_LIMIT / 2))
		return;
	messages_write(STDERR_FILENO, "Warning: left out %s messages here, since nothing was reading them.\n",
		       units_count(dropped - dropped_told).text);
	dropped_told = dropped;
}
