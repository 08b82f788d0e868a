/* What the library does when it is loaded and unloaded, at a fork, and when a thread or the process exits. */
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "instrument/events.h"
#include "instrument/exits.h"
#include "instrument/host.h"
#include "instrument/library.h"
#include "instrument/logger.h"
#include "instrument/rings.h"
#include "instrument/sampler.h"
#include "instrument/setup.h"
#include "instrument/thread_counters.h"

static sigset_t mask_before_fork;

const char *schedscope_version(void)
{
	return SCHEDSCOPE_VERSION;
}

static void at_thread_exit(void *unused)
{
	HOST_GUARDED;

	samplers_stop_of_thread();
	events_thread_exit();
	thread_counters_close_all(false);
	logger_thread_exit();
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
	bool is_between_records = events_reset_after_fork();

	rings_release(is_between_records ? RELEASE_UNMAP : RELEASE_NOTHING);
	shared_release(is_between_records ? RELEASE_UNMAP : RELEASE_NOTHING);
	if (is_between_records)
		thread_counters_close_all(true);
	samplers_reset_after_fork();
	logger_after_fork(true);
	library_unlock_scoped(&mask_before_fork);
}

/* This runs before the constructors of a program that links us statically, so that they can be recorded. */
__attribute__((constructor(101))) static void at_load(void)
{
	HOST_GUARDED;

	library_init(at_thread_exit);
	exits_prepare();
	pthread_atfork(before_fork, in_parent, in_child);
	setup_from_environment(library_warn);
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

/*
 * A plugin's destructor runs for dlclose() and for exit() alike. At an exit, other threads may still be in a
 * call, so the rings are blanked and not unmapped.
 */
static void unload(void)
{
	library_unwatch_threads();
	thread_counters_close_all(false);
	rings_release(RELEASE_BLANK);
	shared_release(RELEASE_BLANK);
}

__attribute__((destructor(101))) static void at_exit(void)
{
	HOST_GUARDED;
	struct schedscope_error err;

	samplers_stop_all();
	if (schedscope_logger_close(&err) < 0)
		library_warn(err.message);
	if (can_be_unloaded())
		unload();
}
