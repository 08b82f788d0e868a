#include "instrument/log_thread.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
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
/*
 * The watermark stays this far back, for a thread that has read the clock but not yet published its record.
 */
#define SETTLE_TIME (10 * NS_PER_MS)
/* How long a caller waits for a pipe that takes nothing. */
#define PIPE_TIMEOUT (5 * NS_PER_S)

enum {
	BYTES_PER_DRAIN = 256 << 10,
	RESERVED_DESCRIPTORS = 256
};

enum exit_order {
	EXIT_ORDER_NONE,
	EXIT_ORDER_THREAD,
	EXIT_ORDER_PROCESS
};

struct log_thread {
	pthread_t thread;
	struct log_options options;
	/* Each increase is a request. The thread sets `rc` and `err`, and then `replied`. */
	_Atomic uint32_t requested;
	_Atomic uint32_t replied;
	int rc;
	struct schedscope_error err;
	_Atomic uint32_t last_request; /* The request that ends the thread, or 0. */

	/* The exiter thread ends the process for a program whose threads have all ended. */
	pthread_t exiter;
	sigset_t exiter_mask;
	bool has_exiter;
	_Atomic pid_t exiter_tid;
	_Atomic uint32_t exit_order;

	/* Only the logger's thread writes the rest. */
	bool has_proc;
	/*
	 * This is opened early, since the program may chroot(). It is NULL unless the descriptors are
	 * unshared.
	 */
	DIR *threads;
	struct outputs *outputs;
	struct app_reader reader;
	struct app_arena arena;
	struct sorter sorter;
	uint64_t start;
	uint64_t watermark;
	uint8_t buffer[APP_READ_SIZE];
};

/*
 * Gives the thread a descriptor table of its own. The low numbers get placeholders, since code of the
 * program, such as an allocator, may run on this thread and write to its own descriptors. If a sandbox
 * refuses the table, each write still checks that its descriptor is ours.
 */
static bool unshare_descriptors(void)
{
	struct rlimit limit;

	if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) < 0)
		return false;

	long placeholder = syscall(SYS_openat, AT_FDCWD, "/", O_PATH);
	uint64_t count =
		getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN(limit.rlim_cur / 2, RESERVED_DESCRIPTORS) : 0;

	for (uint64_t fd = 1; fd < count; fd++)
		syscall(SYS_dup, placeholder);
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
	/* Losses are stamped just after the watermark, so it takes one more drain to write them. */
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
	const struct log_options *options = &log->options;
	struct log_naming naming = { options->is_child, options->keeps_run_files, log_run_find() };
	char name[COMM_SIZE];

	log->reader.clock_offset = machine_clock_offset("boottime");
	log->watermark = now(log);
	log->start = log->watermark + 1;

	int rc = outputs_open(options->root, options->formats, &naming, log->watermark, &log->outputs, err);

	if (rc < 0)
		return rc;
	/* If the program is killed before the first flush, its trace still opens, and says that it is cut
	 * short. */
	outputs_flush(log->outputs, log->watermark, 0, NULL);

	struct app_destination to = destination(log);

	app_records_describe(&to, &(struct app_writer){ .pid = getpid(), .tid = getpid() },
			     machine_read_line("/proc/self/comm", name, sizeof(name)), sizeof(name));
	if (app_reader_attach(&log->reader, 0))
		return 0;
	finish(log, NULL);
	return error_no_memory(err);
}

static void order_exit(struct log_thread *log, enum exit_order order)
{
	atomic_compare_exchange_strong(&log->exit_order, &(uint32_t){ EXIT_ORDER_NONE }, order);
	host_wake(&log->exit_order);
}

static void reply(struct log_thread *log, uint32_t request, int rc)
{
	log->rc = rc;
	log->replied = request;
	host_wake(&log->replied);
}

static void serve(struct log_thread *log)
{
	uint64_t last_flush = now(log);
	uint32_t request;

	while ((request = log->requested) != log->last_request) {
		uint64_t time = now(log), period = *log->options.flush_period;

		if (request != log->replied) {
			reply(log, request, flush(log, &log->err));
			continue;
		}

		bool is_behind = outputs_write(log->outputs, DRAIN_PERIOD) && !drain(log, time - SETTLE_TIME);

		if (period && time - last_flush >= period) {
			outputs_flush(log->outputs, log->watermark, 0, NULL);
			last_flush = time;
		}
		if (log->exiter_tid && !log->exit_order && !is_behind &&
		    host_threads_have_ended(log->threads, log->exiter_tid))
			order_exit(log, EXIT_ORDER_PROCESS);
		if (!is_behind)
			host_wait(&log->requested, request, DRAIN_PERIOD);
	}
	reply(log, request, finish(log, &log->err));
}

static void *run(void *argument)
{
	struct log_thread *log = argument;
	HOST_GUARDED;

	/* The name must be set before this thread calls any function of the program. */
	prctl(PR_SET_NAME, LOGGER_NAME);
	log->threads = unshare_descriptors() ? opendir("/proc/self/task") : NULL;
	log->has_proc = access("/proc/self/task", R_OK) == 0;

	int rc = open_files(log, &log->err);

	reply(log, 1, rc);
	if (rc == 0)
		serve(log);
	if (log->threads)
		closedir(log->threads);
	return NULL;
}

/* The reply to a later request counts too. A signal handler can make one meanwhile. */
static int await_reply(struct log_thread *log, uint32_t request, uint64_t timeout,
		       struct schedscope_error *err)
{
	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	for (uint32_t replied; (int32_t)(request - (replied = log->replied)) > 0;) {
		uint64_t waited = clock_ns(CLOCK_MONOTONIC) - start;

		if (waited >= timeout)
			return -ETIMEDOUT;
		host_wait(&log->replied, replied, MIN(timeout - waited, NS_PER_S));
	}
	if (log->rc < 0 && err)
		*err = log->err;
	return log->rc;
}

int log_thread_start(struct log_options options, struct log_thread **out, struct schedscope_error *err)
{
	struct shm_header *header = shared_get();
	struct log_thread *log = header ? host_alloc(sizeof(*log)) : NULL;

	if (!header)
		return error_set(err, -EBADF,
				 "there is no memory for events: memfd_create() was refused, or the limit on "
				 "file sizes is too low");
	if (!log)
		return error_no_memory(err);
	log->options = options;
	log->reader = (struct app_reader){
		.fd = -1, .header = header, .pid = getpid(), .access = { copy_from_ring, reclaim_ring }
	};
	log->requested = 1;

	int rc = thread_start(&log->thread, LOGGER_NAME, run, log);

	if (rc)
		rc = error_from_errno(err, rc, "cannot start the logger's thread");
	else if ((rc = await_reply(log, 1, LOG_NO_TIMEOUT, err)) < 0)
		pthread_join(log->thread, NULL);
	if (rc < 0)
		host_free(log, sizeof(*log));
	else
		*out = log;
	return rc;
}

int log_thread_flush(struct log_thread *log, uint64_t timeout, struct schedscope_error *err)
{
	uint32_t request = log->last_request ? log->last_request : ++log->requested;

	host_wake(&log->requested);
	return await_reply(log, request, timeout, err);
}

int log_thread_finish(struct log_thread *log, uint64_t timeout, struct schedscope_error *err)
{
	if (!log->last_request) {
		log->last_request = log->requested + 1;
		log->requested++;
	}
	return log_thread_flush(log, timeout, err);
}

/*
 * The exiter thread calls exit() once the program's threads have ended, as libc would have on the last of
 * them.
 */
static void *run_exiter(void *argument)
{
	struct log_thread *log = argument;

	/* The thread is known by its name, and after a chroot() only it can set that. */
	prctl(PR_SET_NAME, EXITER_NAME);
	log->exiter_tid = gettid();
	while (log->exit_order == EXIT_ORDER_NONE)
		host_wait(&log->exit_order, EXIT_ORDER_NONE, 3600 * NS_PER_S);
	if (log->exit_order == EXIT_ORDER_PROCESS) {
		pthread_sigmask(SIG_SETMASK, &log->exiter_mask, NULL);
		exit(0);
	}
	return NULL;
}

bool log_thread_exit_with_host(struct log_thread *log)
{
	if (!log->has_exiter && log->has_proc) {
		pthread_sigmask(SIG_SETMASK, NULL, &log->exiter_mask);
		log->has_exiter = thread_start(&log->exiter, EXITER_NAME, run_exiter, log) == 0;
	}
	return log->has_exiter;
}

int log_thread_close(struct log_thread *log, struct schedscope_error *err)
{
	int rc = log_thread_finish(log, LOG_NO_TIMEOUT, err);

	pthread_join(log->thread, NULL);
	order_exit(log, EXIT_ORDER_THREAD);
	if (log->has_exiter && pthread_equal(log->exiter, pthread_self()))
		pthread_detach(log->exiter);
	else if (log->has_exiter)
		pthread_join(log->exiter, NULL);
	host_free(log, sizeof(*log));
	return rc;
}
