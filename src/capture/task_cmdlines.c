#include "capture/task_cmdlines.h"

#include <fcntl.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"

/* After this long without progress, the threads are taken to be stuck, and another one starts. */
#define STUCK_AFTER (50 * NS_PER_MS)
#define BATCH_TIMEOUT (10 * NS_PER_S)

enum {
	MOST_THREADS = 16
};

struct cmdline {
	struct task_header process;
	int32_t local_pid;
	char *text;
	ssize_t size;
	_Atomic bool is_read;
	bool is_taken;
};

/* The threads share a batch with its starter, and the last to let go frees it. */
struct cmdline_batch {
	_Atomic uint32_t references;
	_Atomic size_t claimed;
	uint64_t clock_offset;
	struct cmdline *items;
	size_t count;
	size_t capacity;
};

static void let_go(struct cmdline_batch *batch)
{
	if (!batch || --batch->references)
		return;
	for (size_t i = 0; i < batch->count; i++)
		free(batch->items[i].text);
	free(batch->items);
	free(batch);
}

static void read_one(struct cmdline *cmdline, uint64_t clock_offset)
{
	char path[32], text[CMDLINE_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", cmdline->local_pid);

	SCOPED(close) int fd = open(path, O_RDONLY | O_CLOEXEC);

	cmdline->size = fd < 0 ? 0 : read(fd, text, sizeof(text));
	if (cmdline->size > 0 && (cmdline->text = malloc((size_t)cmdline->size)))
		memcpy(cmdline->text, text, (size_t)cmdline->size);
	cmdline->process.time = clock_kernel_ns(clock_offset);
	cmdline->is_read = true;
}

static void *run(void *argument)
{
	struct cmdline_batch *batch = argument;

	for (size_t index; (index = batch->claimed++) < batch->count;)
		read_one(&batch->items[index], batch->clock_offset);
	let_go(batch);
	return NULL;
}

static bool add_thread(struct cmdline_batch *batch)
{
	pthread_t thread;

	if (batch->references++ > MOST_THREADS || thread_start(&thread, "schedscope-arg", run, batch)) {
		batch->references--;
		return false;
	}
	pthread_detach(thread);
	return true;
}

void cmdlines_clear(struct cmdlines *cmdlines)
{
	let_go(MOVE(cmdlines->next));
}

bool cmdlines_add(struct cmdlines *cmdlines, const struct task_record *record)
{
	if (record->header.tid != record->header.pid || record->is_kthread)
		return true;
	if (!cmdlines->next && (cmdlines->next = calloc(1, sizeof(*cmdlines->next))))
		cmdlines->next->references = 1;

	struct cmdline_batch *batch = cmdlines->next;

	if (!batch || !ARRAY_RESERVE(batch->items, batch->capacity, batch->count + 1))
		return false;
	batch->items[batch->count].process = record->header;
	batch->items[batch->count++].local_pid = record->local_tid;
	return true;
}

static void end_batch(struct cmdlines *cmdlines, struct ledger *ledger)
{
	if (!cmdlines->reading)
		return;
	ledger_add(ledger, LEFT_OUT_CMDLINES, cmdlines->reading->count - cmdlines->taken);
	cmdlines->reading->claimed = cmdlines->reading->count;
	let_go(MOVE(cmdlines->reading));
}

static void take_finished(struct cmdlines *cmdlines, struct task_decoder *decoder, uint64_t now)
{
	struct cmdline_batch *batch = cmdlines->reading;

	for (struct cmdline *cmdline = batch->items; cmdline < batch->items + batch->count; cmdline++) {
		if (cmdline->is_taken || !cmdline->is_read)
			continue;
		if (cmdline->text)
			task_decoder_take_cmdline(decoder, &cmdline->process, cmdline->text,
						  (size_t)cmdline->size);
		cmdline->is_taken = true;
		cmdlines->taken++;
		cmdlines->last_progress = now;
	}
}

bool cmdlines_collect(struct cmdlines *cmdlines, struct task_decoder *decoder, uint64_t clock_offset)
{
	uint64_t now = clock_kernel_ns(clock_offset);

	if (!cmdlines->reading && cmdlines->next) {
		struct cmdline_batch *batch = cmdlines->next;

		batch->clock_offset = clock_offset;
		*cmdlines = (struct cmdlines){ .reading = batch,
					       .deadline = now + BATCH_TIMEOUT,
					       .last_progress = now };
		add_thread(batch);
	}
	if (!cmdlines->reading)
		return false;
	take_finished(cmdlines, decoder, now);
	if (cmdlines->taken == cmdlines->reading->count || now > cmdlines->deadline) {
		end_batch(cmdlines, &decoder->model->ledger);
		return false;
	}
	if (now - cmdlines->last_progress < STUCK_AFTER)
		return true;
	if (cmdlines->reading->claimed >= cmdlines->reading->count || !add_thread(cmdlines->reading))
		return false;
	cmdlines->last_progress = now;
	return true;
}

void cmdlines_close(struct cmdlines *cmdlines, struct ledger *ledger)
{
	end_batch(cmdlines, ledger);
	cmdlines_clear(cmdlines);
}
