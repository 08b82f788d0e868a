#include "instrument/library.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "base/text.h"
#include "instrument/events.h"
#include "instrument/exits.h"
#include "instrument/host.h"
#include "instrument/logger.h"
#include "instrument/rings.h"
#include "instrument/sampler.h"
#include "instrument/setup.h"
#include "instrument/thread_counters.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t mask_before_fork;
static pthread_key_t thread_key;
static _Atomic bool has_key;
static struct our_fd standard_error; /* As it was when we were loaded. */

const char *schedscope_version(void)
{
	return SCHEDSCOPE_VERSION;
}

sigset_t library_lock(void)
{
	sigset_t all, previous;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	pthread_mutex_lock(&lock);
	return previous;
}

void library_unlock_scoped(const sigset_t *previous)
{
	sigset_t mask = *previous;

	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void library_watch_thread(void)
{
	if (has_key)
		pthread_setspecific(thread_key, &thread_key);
}

static void leave_thread(void *unused)
{
	HOST_GUARDED;

	samplers_stop_of_thread();
	events_leave_thread();
	thread_counters_leave_thread(false);
	logger_leave_thread();
}

static void before_fork(void)
{
	HOST_GUARDED;

	logger_before_fork();
	mask_before_fork = library_lock();
}

static void in_parent(void)
{
	logger_after_fork(false);
	library_unlock_scoped(&mask_before_fork);
}

static void in_child(void)
{
	HOST_GUARDED;
	bool is_between_records = events_forget();

	rings_forget(is_between_records ? RELEASE_UNMAP : RELEASE_NOTHING);
	shared_forget(is_between_records ? RELEASE_UNMAP : RELEASE_NOTHING);
	if (is_between_records)
		thread_counters_leave_thread(true);
	samplers_forget();
	logger_after_fork(true);
	library_unlock_scoped(&mask_before_fork);
}

/* Number 2 may have become a file of the program's. Nor may a closed pipe or a size limit send it a signal.
 */
void library_complain(const char *message)
{
	char escaped[TEXT_LINE_SIZE];
	sigset_t pending, caused;
	LIBRARY_LOCKED;

	sigpending(&pending);
	if (our_fd_get(&standard_error) < 0 ||
	    dprintf(STDERR_FILENO, "schedscope: %s\n", text_escape(message, escaped, sizeof(escaped))) >= 0)
		return;

	int number = errno == EFBIG ? SIGXFSZ : SIGPIPE;

	sigemptyset(&caused);
	sigaddset(&caused, number);
	if (!sigismember(&pending, number))
		sigtimedwait(&caused, NULL, &(struct timespec){ 0 });
}

/* Early, so that the constructors of a program that links us statically can be recorded. */
__attribute__((constructor(101))) static void at_load(void)
{
	HOST_GUARDED;

	standard_error = our_fd_from(STDERR_FILENO);
	exits_prepare();
	has_key = pthread_key_create(&thread_key, leave_thread) == 0;
	pthread_atfork(before_fork, in_parent, in_child);
	setup_from_environment(library_complain);
}

/* The linker defines this and _DYNAMIC, for the file that we are linked into. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((weak, visibility("hidden")));
#pragma weak _DYNAMIC

static bool can_be_unloaded(void)
{
	if (!&__ehdr_start || !_DYNAMIC ||
	    (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR))
		return false;
	for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE)
			return false;
	return true;
}

/* In a plugin, this is dlclose() or exit(). Nothing tells which, so other threads may still be in a call. */
static void unload(void)
{
	if (atomic_exchange(&has_key, false))
		pthread_key_delete(thread_key);
	thread_counters_leave_thread(false);
	rings_forget(RELEASE_BLANK);
	shared_forget(RELEASE_BLANK);
}

__attribute__((destructor(101))) static void at_exit(void)
{
	HOST_GUARDED;
	struct schedscope_error err;

	samplers_stop_all();
	if (schedscope_logger_close(&err) < 0)
		library_complain(err.message);
	if (can_be_unloaded())
		unload();
}
