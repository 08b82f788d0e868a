#include "capture/deferred_close.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/macros.h"

static int compare_fds(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void close_between(unsigned first, unsigned end, unsigned spared)
{
	if (first < MIN(end, spared))
		syscall(SYS_close_range, first, MIN(end, spared) - 1, 0);
	if (MAX(first, spared + 1) < end)
		syscall(SYS_close_range, MAX(first, spared + 1), end - 1, 0);
}

/* This runs in a forked child of a process with other threads, so it may make only system calls. */
static void hold_until_let_go(const int *fds, size_t count, int gate)
{
	unsigned first = 0;
	char nothing;

	for (size_t i = 0; i < count; first = (unsigned)fds[i++] + 1)
		close_between(first, (unsigned)fds[i], (unsigned)gate);
	close_between(first, UINT_MAX, (unsigned)gate);
	prctl(PR_SET_NAME, "schedscope-end");
	syscall(SYS_chdir, "/");
	syscall(SYS_read, gate, &nothing, 1);
}

static long fork_quietly(void)
{
	return syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
}

void deferred_close(int *fds, size_t count)
{
	int gate[2] = { -1, -1 };
	sigset_t all, previous;

	qsort(fds, count, sizeof(*fds), compare_fds);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	long child = pipe2(gate, O_CLOEXEC) == 0 ? fork_quietly() : -1;

	/* The holder is a grandchild, so that nobody here has to wait for it. */
	if (child == 0) {
		if (fork_quietly() == 0)
			hold_until_let_go(fds, count, gate[0]);
		syscall(SYS_exit_group, 0);
	}
	if (child > 0)
		waitpid((pid_t)child, NULL, (int)__WCLONE);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	close_scoped(&gate[0]);
	close_scoped(&gate[1]);
}
