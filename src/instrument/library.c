#include "instrument/library.h"

#include <errno.h>
#include <pthread.h>

#include "base/text.h"
#include "instrument/host.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static THREAD_LOCAL bool holds_lock;
static pthread_key_t thread_key;
static _Atomic bool has_key;
static struct owned_fd standard_error; /* The file that descriptor 2 was when the library was loaded. */

void library_init(void (*on_thread_exit)(void *unused))
{
	standard_error = owned_fd_from(STDERR_FILENO);
	has_key = pthread_key_create(&thread_key, on_thread_exit) == 0;
}

sigset_t library_lock(void)
{
	sigset_t all, previous;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	pthread_mutex_lock(&lock);
	holds_lock = true;
	return previous;
}

void library_unlock_scoped(const sigset_t *previous)
{
	sigset_t mask = *previous;

	holds_lock = false;
	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

bool library_holds_lock(void)
{
	return holds_lock;
}

void library_watch_thread(void)
{
	if (has_key)
		pthread_setspecific(thread_key, &thread_key);
}

void library_unwatch_threads(void)
{
	if (atomic_exchange(&has_key, false))
		pthread_key_delete(thread_key);
}

/*
 * Descriptor 2 may have become a file of the program's, and is then left alone. A signal that the write
 * causes, through a closed pipe or a size limit, is consumed.
 */
void library_warn(const char *message)
{
	char escaped[TEXT_LINE_SIZE];
	sigset_t pending, caused;
	LIBRARY_LOCKED;

	sigpending(&pending);
	if (owned_fd_get(&standard_error) < 0 ||
	    dprintf(STDERR_FILENO, "schedscope: %s\n", text_escape(message, escaped, sizeof(escaped))) >= 0)
		return;

	int number = errno == EFBIG ? SIGXFSZ : SIGPIPE;

	sigemptyset(&caused);
	sigaddset(&caused, number);
	if (!sigismember(&pending, number))
		sigtimedwait(&caused, NULL, &(struct timespec){ 0 });
}
