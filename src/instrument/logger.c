#include "instrument/logger.h"

#include <fcntl.h>
#include <pthread.h>

#include <schedscope/instrument.h>

#include "base/clock.h"
#include "base/error.h"
#include "instrument/host.h"
#include "instrument/library.h"
#include "instrument/log_thread.h"
#include "instrument/rings.h"

#define KNOWN_FORMATS (2U * SCHEDSCOPE_FORMAT_GPROF - 1)
/* The program never asked to wait in these places, so a disk that hangs must not hold it for long. */
#define FORK_TIMEOUT (100 * NS_PER_MS)
#define LOCK_TIMEOUT NS_PER_S
#define FINISH_TIMEOUT (5 * NS_PER_S)

static struct {
	pthread_mutex_t lock;	  /* Guards all but the atomic members. */
	_Atomic bool needs_files; /* The next event opens files. */
	_Atomic uint64_t flush_period;
	_Atomic pid_t pid;    /* The process that has the logger's thread, or 0. */
	_Atomic pid_t opener; /* The thread that opened the files. While it lives, ours are not the last. */
	bool is_open;
	bool has_had_files;
	bool is_child;
	char root[PATH_MAX];
	char absolute_root[2 * PATH_MAX];
	unsigned formats;
	struct log_thread *log; /* NULL while there are no files. */
	uint64_t written_at_fork;
	bool has_locked_for_fork;
} logger = { PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, .flush_period = 500 * NS_PER_MS };

static int close_files(struct schedscope_error *err)
{
	logger.pid = logger.opener = 0;
	return logger.log ? log_thread_close(MOVE(logger.log), err) : 0;
}

/*
 * When the program itself opens files again, they replace its earlier ones. All other files of the run are
 * kept.
 */
static int open_files(bool is_explicit, struct schedscope_error *err)
{
	struct log_options options = { .root = logger.absolute_root,
				       .formats = logger.formats,
				       .is_child = logger.is_child && !is_explicit,
				       .keeps_run_files = !is_explicit || !logger.has_had_files,
				       .flush_period = &logger.flush_period };
	int rc = log_thread_start(options, &logger.log, err);

	if (rc < 0)
		return rc;
	logger.has_had_files = true;
	logger.pid = getpid();
	logger.opener = gettid();
	library_watch_thread();
	return 0;
}

/*
 * Returns false if the thread already holds the lock. The caller is then a signal handler that has
 * interrupted the logger, most often to call exit(), and goes on in the holder's place.
 */
static bool lock_logger(void)
{
	return pthread_mutex_lock(&logger.lock) == 0;
}

static void unlock_scoped(const bool *has_locked)
{
	if (*has_locked)
		pthread_mutex_unlock(&logger.lock);
}

#define LOGGER_LOCKED                                                                                        \
	HOST_GUARDED;                                                                                        \
	SCOPED(unlock) const bool has_locked_ = lock_logger()

/* The root is made absolute, so that later files lie beside the first ones even after a chdir(). */
static void set_root(const char *root)
{
	char directory[PATH_MAX];
	bool is_relative =
		*root != '/' && getcwd(directory, sizeof(directory)) && access(directory, X_OK) == 0;

	snprintf(logger.root, sizeof(logger.root), "%s", root);
	snprintf(logger.absolute_root, sizeof(logger.absolute_root), "%s%s%s", is_relative ? directory : "",
		 is_relative ? "/" : "", root);
}

/* A NULL root keeps the present one. */
static int reopen(const char *root, unsigned formats, struct schedscope_error *err)
{
	if (root && (!*root || strlen(root) >= sizeof(logger.root)))
		return error_set(err, -EINVAL, "the logger needs a file name, of fewer than %d bytes",
				 PATH_MAX);
	if (formats & ~KNOWN_FORMATS)
		return error_set(err, -EINVAL, "0x%x is not a set of schedscope_format", formats);

	int closing = close_files(err);

	if (root)
		set_root(root);
	logger.formats = formats;
	logger.needs_files = false;

	int rc = open_files(true, err);

	return rc < 0 ? rc : closing;
}

static int not_open(struct schedscope_error *err)
{
	return error_set(err, -EINVAL, "the logger is not open; call schedscope_logger_open() first");
}

int schedscope_logger_open(const char *root, unsigned formats, struct schedscope_error *err)
{
	LOGGER_LOCKED;

	if (logger.is_open)
		return error_set(err, -EALREADY,
				 "the logger is already open, on %.300s; close it, or set its root",
				 logger.root);

	int rc = reopen(root ? root : "", formats, err);

	logger.is_open = rc == 0;
	return rc;
}

int schedscope_logger_set_root(const char *root, struct schedscope_error *err)
{
	LOGGER_LOCKED;

	return logger.is_open ? reopen(root ? root : "", logger.formats, err) : not_open(err);
}

int schedscope_logger_set_formats(unsigned formats, struct schedscope_error *err)
{
	LOGGER_LOCKED;

	return logger.is_open ? reopen(NULL, formats, err) : not_open(err);
}

size_t schedscope_logger_get_root(char *out, size_t size)
{
	LOGGER_LOCKED;

	return (size_t)snprintf(out, size, "%s", logger.is_open ? logger.root : "");
}

int schedscope_logger_flush(struct schedscope_error *err)
{
	LOGGER_LOCKED;

	if (!logger.log)
		return logger.is_open ? 0 : not_open(err);
	return log_thread_flush(logger.log, LOG_NO_TIMEOUT, err);
}

void schedscope_logger_flush_every(uint64_t ns)
{
	logger.flush_period = ns;
}

int schedscope_logger_close_files(struct schedscope_error *err)
{
	LOGGER_LOCKED;

	logger.needs_files = false;
	return logger.is_open ? close_files(err) : not_open(err);
}

int schedscope_logger_close(struct schedscope_error *err)
{
	LOGGER_LOCKED;

	logger.is_open = false;
	logger.needs_files = false;
	return close_files(err);
}

/*
 * The files are flushed first, since the parent in daemon() ends through an _exit() that cannot be
 * interposed.
 */
void logger_before_fork(void)
{
	logger.has_locked_for_fork = lock_logger();
	if (logger.log && logger.written_at_fork != rings_bytes_written()) {
		logger.written_at_fork = rings_bytes_written();
		log_thread_flush(logger.log, FORK_TIMEOUT, NULL);
	}
}

/*
 * The child has neither the logger's thread nor its descriptors. That thread's memory may be half changed, so
 * it is not freed.
 */
void logger_after_fork(bool in_child)
{
	if (in_child) {
		logger.needs_files |= MOVE(logger.log) != NULL;
		logger.is_child = true;
		logger.pid = logger.opener = 0;
		/* The thread has a new id, so it could not unlock the mutex. */
		logger.lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	} else if (logger.has_locked_for_fork) {
		pthread_mutex_unlock(&logger.lock);
	}
}

static void open_further_files(void)
{
	struct schedscope_error err;

	if (open_files(false, &err) < 0)
		library_warn(err.message);
}

void logger_resume(void)
{
	if (!logger.needs_files)
		return;

	LOGGER_LOCKED;

	if (logger.needs_files)
		open_further_files();
	logger.needs_files = false;
}

/* The wait for the lock is bounded, since its holder may be waiting for a disk or a pipe. */
bool logger_before_exec_or_exit(const char *program)
{
	if (!logger.pid || logger.pid != getpid())
		return false;

	HOST_GUARDED;
	struct timespec due = clock_timespec(clock_ns(CLOCK_REALTIME) + LOCK_TIMEOUT);

	/* A program that searches a path by trying each place should not get a set of files for each. */
	if (program && faccessat(AT_FDCWD, program, X_OK, AT_EACCESS) < 0)
		return false;

	int rc = pthread_mutex_timedlock(&logger.lock, &due);

	if (rc != 0 && rc != EDEADLK)
		return false;

	bool has_finished = logger.log && log_thread_finish(logger.log, FINISH_TIMEOUT, NULL) != -ETIMEDOUT;

	/* The call that a signal handler has interrupted still uses these files, so they are not replaced. */
	if (rc == EDEADLK)
		return false;
	pthread_mutex_unlock(&logger.lock);
	return has_finished;
}

static void close_files_or_warn(void)
{
	struct schedscope_error err;

	if (close_files(&err) < 0)
		library_warn(err.message);
}

void logger_after_failed_exec(void)
{
	LOGGER_LOCKED;

	if (logger.log) {
		close_files_or_warn();
		open_further_files();
	}
}

void logger_thread_exit(void)
{
	if (logger.opener != gettid())
		return;

	LOGGER_LOCKED;

	if (logger.log && !log_thread_exit_with_host(logger.log) && gettid() == getpid())
		close_files_or_warn();
}
