#include "instrument/logger.h"

#include <limits.h>

#include <schedscope/instrument.h>

#include "apps/app_reader.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "capture/machine.h"
#include "instrument/library.h"
#include "instrument/outputs.h"
#include "instrument/shared.h"

#define DRAIN_PERIOD (20 * NS_PER_MS)
/* For a thread that has read the clock, and has yet to publish its record. */
#define SETTLE_TIME (10 * NS_PER_MS)
#define KNOWN_FORMATS (2U * SCHEDSCOPE_FORMAT_GPROF - 1)

/* Callers hold `control` throughout, and they and the thread take `lock` for the rest. */
static struct {
	pthread_mutex_t control;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	_Atomic bool is_owed;
	_Atomic uint64_t flush_period;
	bool is_open;
	char root[PATH_MAX];
	unsigned formats;
	pthread_t thread;
	bool is_stopping;
	struct outputs *outputs; /* NULL while there are no files. */
	struct app_reader reader;
	struct sorter sorter;
	uint64_t watermark;
	uint8_t buffer[APP_READ_SIZE];
} logger = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
	     .flush_period = 500 * NS_PER_MS };

static uint64_t now(void)
{
	return clock_kernel_ns(logger.reader.clock_offset);
}

static struct app_destination destination(void)
{
	return (struct app_destination){
		&logger.sorter, 0, logger.watermark + 1, now(), logger.reader.clock_offset, true, false
	};
}

static void drain(uint64_t settle_time)
{
	struct app_destination to = destination();
	uint64_t horizon = now() - settle_time;

	app_reader_drain(&logger.reader, &to, logger.buffer, &(int64_t){ INT64_MAX });
	logger.watermark = MAX(logger.watermark + 1, horizon);
	sorter_drain(&logger.sorter, logger.watermark, model_consume, outputs_model(logger.outputs));
}

static void *run(void *unused)
{
	uint64_t last_flush = clock_ns(CLOCK_MONOTONIC);

	pthread_mutex_lock(&logger.lock);
	while (!logger.is_stopping) {
		uint64_t time = clock_ns(CLOCK_MONOTONIC), period = logger.flush_period;

		drain(SETTLE_TIME);
		if (period && time - last_flush >= period) {
			outputs_flush(logger.outputs, logger.watermark,
				      NULL); /* The error stays, for the next caller. */
			last_flush = time;
		}

		/* Even when it is behind, it lets callers in. */
		struct timespec due =
			clock_timespec(MAX(time + DRAIN_PERIOD, clock_ns(CLOCK_MONOTONIC) + NS_PER_MS));

		pthread_cond_clockwait(&logger.changed, &logger.lock, CLOCK_MONOTONIC, &due);
	}
	pthread_mutex_unlock(&logger.lock);
	return NULL;
}

static int finish_outputs(struct schedscope_error *err)
{
	drain(0);
	app_reader_detach(&logger.reader);
	sorter_release(&logger.sorter);
	logger.sorter = (struct sorter){ 0 };
	return outputs_close(MOVE(logger.outputs), logger.watermark, err);
}

static int close_files(struct schedscope_error *err)
{
	if (!logger.outputs)
		return 0;
	pthread_mutex_lock(&logger.lock);
	logger.is_stopping = true;
	pthread_cond_signal(&logger.changed);
	pthread_mutex_unlock(&logger.lock);
	pthread_join(logger.thread, NULL);
	return finish_outputs(err);
}

static int open_files(bool is_child, struct schedscope_error *err)
{
	struct shm_header *header = shared_get();
	char name[COMM_SIZE];

	logger.reader = (struct app_reader){ .fd = shared_fd(),
					     .header = header,
					     .pid = getpid(),
					     .clock_offset = machine_clock_offset("boottime") };
	if (logger.reader.fd < 0)
		return error_set(
			err, -EBADF,
			"there is no memory for events: memfd_create() was refused, the limit on file sizes is too low, or the program closed its descriptor");
	logger.watermark = now();

	int rc = outputs_open(logger.root, logger.formats, is_child, logger.watermark, &logger.outputs, err);
	struct app_destination to = destination();

	if (rc < 0)
		return rc;
	app_records_describe(&to, &(struct app_writer){ .pid = getpid(), .tid = getpid() },
			     machine_read_line("/proc/self/comm", name, sizeof(name)), sizeof(name));
	logger.is_stopping = false;
	if (!(rc = app_reader_attach(&logger.reader)
			   ? thread_start(&logger.thread, "schedscope-log", run, NULL)
			   : ENOMEM))
		return 0;
	finish_outputs(NULL);
	return error_from_errno(err, rc, "cannot start the logger's thread");
}

static void unlock_scoped(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define IN_CONTROL                                                                                           \
	SCOPED(unlock) pthread_mutex_t *held = (pthread_mutex_lock(&logger.control), &logger.control)

static int reopen(const char *root, unsigned formats, struct schedscope_error *err)
{
	if (!root || !*root || strlen(root) >= sizeof(logger.root))
		return error_set(err, -EINVAL, "the logger needs a file name, of fewer than %d bytes",
				 PATH_MAX);
	if (formats & ~KNOWN_FORMATS)
		return error_set(err, -EINVAL, "0x%x is not a set of schedscope_format", formats);

	int closing = close_files(err);

	memmove(logger.root, root, strlen(root) + 1);
	logger.formats = formats;
	logger.is_owed = false;

	int rc = open_files(false, err);

	return rc < 0 ? rc : closing;
}

static int not_open(struct schedscope_error *err)
{
	return error_set(err, -EINVAL, "the logger is not open; call schedscope_logger_open() first");
}

int schedscope_logger_open(const char *root, unsigned formats, struct schedscope_error *err)
{
	IN_CONTROL;

	if (logger.is_open)
		return error_set(err, -EALREADY,
				 "the logger is already open, on %.300s; close it, or set its root",
				 logger.root);

	int rc = reopen(root, formats, err);

	logger.is_open = rc == 0;
	return rc;
}

int schedscope_logger_set_root(const char *root, struct schedscope_error *err)
{
	IN_CONTROL;

	return logger.is_open ? reopen(root, logger.formats, err) : not_open(err);
}

int schedscope_logger_set_formats(unsigned formats, struct schedscope_error *err)
{
	IN_CONTROL;

	return logger.is_open ? reopen(logger.root, formats, err) : not_open(err);
}

size_t schedscope_logger_get_root(char *out, size_t size)
{
	IN_CONTROL;

	return (size_t)snprintf(out, size, "%s", logger.is_open ? logger.root : "");
}

int schedscope_logger_flush(struct schedscope_error *err)
{
	IN_CONTROL;

	if (!logger.outputs)
		return logger.is_open ? 0 : not_open(err);
	pthread_mutex_lock(&logger.lock);
	drain(0);

	int rc = outputs_flush(logger.outputs, logger.watermark, err);

	pthread_mutex_unlock(&logger.lock);
	return rc;
}

void schedscope_logger_flush_every(uint64_t ns)
{
	logger.flush_period = ns;
}

int schedscope_logger_close_files(struct schedscope_error *err)
{
	IN_CONTROL;

	logger.is_owed = false;
	return logger.is_open ? close_files(err) : not_open(err);
}

int schedscope_logger_close(struct schedscope_error *err)
{
	IN_CONTROL;

	logger.is_open = false;
	logger.is_owed = false;
	return close_files(err);
}

void logger_before_fork(void)
{
	pthread_mutex_lock(&logger.control);
	pthread_mutex_lock(&logger.lock);
}

void logger_after_fork(bool in_child)
{
	if (in_child && logger.outputs) {
		outputs_abandon(MOVE(logger.outputs));
		logger.changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
		logger.sorter = (struct sorter){ 0 };
		logger.is_owed = true;
	}
	pthread_mutex_unlock(&logger.lock);
	pthread_mutex_unlock(&logger.control);
}

void logger_resume_after_fork(void)
{
	struct schedscope_error err;

	if (!logger.is_owed)
		return;

	IN_CONTROL;

	if (logger.is_owed && open_files(true, &err) < 0)
		library_complain(err.message);
	logger.is_owed = false;
}
