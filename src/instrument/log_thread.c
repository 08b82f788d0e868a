#include "instrument/log_thread.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "apps/app_reader.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/thread.h"
#include "instrument/host.h"
#include "instrument/host_threads.h"
#include "instrument/outputs.h"
#include "instrument/rings.h"

#define DRAIN_PERIOD (20 * NS_PER_MS)
/* For a thread that has read the clock, and has yet to publish its record. */
#define SETTLE_TIME (10 * NS_PER_MS)
/* How long a caller waits for a pipe that takes nothing. */
#define PIPE_TIMEOUT (5 * NS_PER_S)

enum {
	BYTES_PER_DRAIN = 256 << 10,
	PLUGGED_DESCRIPTORS = 256
};

enum verdict {
	VERDICT_NONE,
	VERDICT_DISMISSED,
	VERDICT_HOST_ENDED
};

struct log_thread {
	pthread_t thread;
	struct log_request request;
	_Atomic uint32_t asked; /* The thread answers each increase, with the next two members. */
	_Atomic uint32_t answered;
	int rc;
	struct schedscope_error err;
	_Atomic uint32_t last_question; /* The one that ends it, or 0. */

	pthread_t heir;
	sigset_t heir_mask;
	bool has_heir;
	_Atomic pid_t heir_tid;
	_Atomic uint32_t verdict;

	/* The thread's own. */
	bool has_proc;
	DIR *threads; /* Opened early, since the program may change its root. Only in a table of our own. */
	struct outputs *outputs;
	struct app_reader reader;
	struct app_arena arena;
	struct sorter sorter;
	uint64_t start;
	uint64_t watermark;
	uint8_t buffer[APP_READ_SIZE];
};

/*
 * The low numbers are plugged, for code of the program that may run on this thread and write to its own, such
 * as an allocator. Where a sandbox refuses all this, each write checks that its descriptor is still ours.
 */
static bool take_own_table(void)
{
	struct rlimit limit;

	if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) < 0)
		return false;

	long plug = syscall(SYS_openat, AT_FDCWD, "/", O_PATH);
	uint64_t count =
		getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN(limit.rlim_cur / 2, PLUGGED_DESCRIPTORS) : 0;

	for (uint64_t fd = 1; fd < count; fd++)
		syscall(SYS_dup, plug);
	return true;
}

/* The rings' own protocol orders these loads, which a sanitizer cannot know. */
__attribute__((no_sanitize("thread"))) static bool
copy_from_ring(const struct app_reader *reader, size_t ring, int64_t start, void *out, size_t size)
{
	const struct ring_mapping *mapping = rings_at(ring);

	if (!mapping || start + (int64_t)size > mapping->capacity)
		return false;

	const volatile uint64_t *words = (const void *)(mapping->bytes + start);

	for (size_t i = 0; i < size / sizeof(*words); i++)
		memcpy((uint64_t *)out + i, &(uint64_t){ words[i] }, sizeof(*words));
	return true;
}

static void reclaim_ring(const struct app_reader *reader, size_t ring)
{
	if (rings_at(ring))
		rings_reclaim(rings_at(ring));
}

static uint64_t now(const struct log_thread *log)
{
	return clock_kernel_ns(log->reader.clock_offset);
}

static struct app_destination destination(struct log_thread *log)
{
	return (struct app_destination){ .sorter = &log->sorter,
					 .arena = &log->arena,
					 .ledger = &outputs_model(log->outputs)->ledger,
					 .start = log->start,
					 .earliest = log->watermark + 1,
					 .latest = now(log),
					 .clock_offset = log->reader.clock_offset,
					 .describes_threads = true };
}

/* Returns whether it has caught up with `horizon`. */
static bool drain(struct log_thread *log, uint64_t horizon)
{
	struct app_destination to = destination(log);
	struct model *model = outputs_model(log->outputs);
	uint64_t complete = app_reader_drain(&log->reader, &to, log->buffer, &(int64_t){ BYTES_PER_DRAIN });

	complete = MAX(complete, to.earliest) - 1;
	log->watermark = MAX(log->watermark, MIN(complete, horizon));
	sorter_drain(&log->sorter, log->watermark, model_consume, model);
	model->out_of_memory |= log->sorter.out_of_memory;
	return complete >= horizon;
}

/* While the files take nothing, the rings fill, and what they drop is counted. */
static int flush(struct log_thread *log, struct schedscope_error *err)
{
	uint64_t horizon = now(log);

	while (outputs_write(log->outputs, PIPE_TIMEOUT) && !drain(log, horizon))
		continue;
	/* Losses are entered just after the watermark. */
	if (log->watermark >= horizon)
		drain(log, now(log));
	return outputs_flush(log->outputs, log->watermark, PIPE_TIMEOUT, err);
}

static int finish(struct log_thread *log, struct schedscope_error *err)
{
	flush(log, NULL);
	app_reader_forget_events(&log->reader);
	app_reader_detach(&log->reader);
	if (!log->reader.header->readers)
		rings_reclaim(NULL);
	sorter_release(&log->sorter);
	app_arena_release(&log->arena);
	return outputs_close(log->outputs, log->watermark, PIPE_TIMEOUT, err);
}

static int open_files(struct log_thread *log, struct schedscope_error *err)
{
	const struct log_request *request = &log->request;
	struct log_naming naming = { request->is_child, request->keeps_the_run, log_run_find() };
	char name[COMM_SIZE];

	log->reader.clock_offset = machine_clock_offset("boottime");
	log->watermark = now(log);
	log->start = log->watermark + 1;

	int rc = outputs_open(request->root, request->formats, &naming, log->watermark, &log->outputs, err);

	if (rc < 0)
		return rc;

	struct app_destination to = destination(log);

	app_records_describe(&to, &(struct app_writer){ .pid = getpid(), .tid = getpid() },
			     machine_read_line("/proc/self/comm", name, sizeof(name)), sizeof(name));
	if (app_reader_attach(&log->reader, 0))
		return 0;
	finish(log, NULL);
	return error_no_memory(err);
}

static void give_verdict(struct log_thread *log, enum verdict verdict)
{
	atomic_compare_exchange_strong(&log->verdict, &(uint32_t){ VERDICT_NONE }, verdict);
	host_wake(&log->verdict);
}

static void answer(struct log_thread *log, uint32_t question, int rc)
{
	log->rc = rc;
	log->answered = question;
	host_wake(&log->answered);
}

static void serve(struct log_thread *log)
{
	uint64_t last_flush = now(log);
	uint32_t question;

	while ((question = log->asked) != log->last_question) {
		uint64_t time = now(log), period = *log->request.flush_period;

		if (question != log->answered) {
			answer(log, question, flush(log, &log->err));
			continue;
		}

		bool is_behind = outputs_write(log->outputs, DRAIN_PERIOD) && !drain(log, time - SETTLE_TIME);

		if (period && time - last_flush >= period) {
			outputs_flush(log->outputs, log->watermark, 0, NULL);
			last_flush = time;
		}
		if (log->heir_tid && !log->verdict && !is_behind &&
		    host_threads_have_ended(log->threads, log->heir_tid))
			give_verdict(log, VERDICT_HOST_ENDED);
		if (!is_behind)
			host_wait(&log->asked, question, DRAIN_PERIOD);
	}
	answer(log, question, finish(log, &log->err));
}

static void *run(void *argument)
{
	struct log_thread *log = argument;
	HOST_GUARDED;

	log->threads = take_own_table() ? opendir("/proc/self/task") : NULL;
	log->has_proc = access("/proc/self/task", R_OK) == 0;

	int rc = open_files(log, &log->err);

	answer(log, 1, rc);
	if (rc == 0)
		serve(log);
	if (log->threads)
		closedir(log->threads);
	return NULL;
}

static int await_answer(struct log_thread *log, uint32_t question, uint64_t timeout,
			struct schedscope_error *err)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	for (uint32_t answered; (answered = log->answered) != question;) {
		uint64_t waited = clock_ns(CLOCK_MONOTONIC) - start;

		if (waited >= timeout)
			return -ETIMEDOUT;
		host_wait(&log->answered, answered, MIN(timeout - waited, NS_PER_S));
	}
	if (log->rc < 0 && err)
		*err = log->err;
	return log->rc;
}

int log_thread_start(struct log_request request, struct log_thread **out, struct schedscope_error *err)
{
	struct shm_header *header = shared_get();
	SCOPED(free) struct log_thread *log = header ? calloc(1, sizeof(*log)) : NULL;

	if (!header)
		return error_set(err, -EBADF,
				 "there is no memory for events: memfd_create() was refused, or the limit on "
				 "file sizes is too low");
	if (!log)
		return error_no_memory(err);
	log->request = request;
	log->reader = (struct app_reader){
		.fd = -1, .header = header, .pid = getpid(), .access = { copy_from_ring, reclaim_ring }
	};
	log->asked = 1;

	int rc = thread_start(&log->thread, "schedscope-log", run, log);

	if (rc)
		return error_from_errno(err, rc, "cannot start the logger's thread");
	if ((rc = await_answer(log, 1, LOG_NO_TIMEOUT, err)) < 0)
		pthread_join(log->thread, NULL);
	else
		*out = MOVE(log);
	return rc;
}

int log_thread_flush(struct log_thread *log, uint64_t timeout, struct schedscope_error *err)
{
	uint32_t question = log->last_question ? log->last_question : ++log->asked;

	host_wake(&log->asked);
	return await_answer(log, question, timeout, err);
}

int log_thread_finish(struct log_thread *log, uint64_t timeout, struct schedscope_error *err)
{
	if (!log->last_question) {
		log->last_question = log->asked + 1;
		log->asked++;
	}
	return log_thread_flush(log, timeout, err);
}

/* It does what libc would have done on the program's last thread. */
static void *inherit(void *argument)
{
	struct log_thread *log = argument;

	log->heir_tid = gettid();
	while (log->verdict == VERDICT_NONE)
		host_wait(&log->verdict, VERDICT_NONE, 3600 * NS_PER_S);
	if (log->verdict == VERDICT_HOST_ENDED) {
		pthread_sigmask(SIG_SETMASK, &log->heir_mask, NULL);
		exit(0);
	}
	return NULL;
}

bool log_thread_outlive(struct log_thread *log)
{
	if (!log->has_heir && log->has_proc) {
		pthread_sigmask(SIG_SETMASK, NULL, &log->heir_mask);
		log->has_heir = thread_start(&log->heir, "schedscope-end", inherit, log) == 0;
	}
	return log->has_heir;
}

int log_thread_close(struct log_thread *log, struct schedscope_error *err)
{
	int rc = log_thread_finish(log, LOG_NO_TIMEOUT, err);

	pthread_join(log->thread, NULL);
	give_verdict(log, VERDICT_DISMISSED);
	if (log->has_heir && pthread_equal(log->heir, pthread_self()))
		pthread_detach(log->heir);
	else if (log->has_heir)
		pthread_join(log->heir, NULL);
	free(log);
	return rc;
}
