#include "instrument/host.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"

/* The C locale is a constant of libc, so asking for it allocates nothing. */
struct host_state host_save(void)
{
	struct host_state state = { .errnum = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancellation);
	state.locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
	return state;
}

void host_restore_scoped(const struct host_state *state)
{
	uselocale(state->locale);
	pthread_setcancelstate(state->cancellation, NULL);
	errno = state->errnum;
}

void *host_alloc(size_t size)
{
	HOST_GUARDED;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void host_free(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}

/*
 * The highest floor is only for a process with one thread: a descriptor table starts with 64 entries, and
 * growing one that threads share takes the kernel milliseconds.
 */
int host_move_fd(int fd)
{
	static const int floors[] = { 960, 48, STDERR_FILENO + 1 };

	for (size_t i = !__libc_single_threaded; fd >= 0 && i < ARRAY_SIZE(floors); i++) {
		if (fd >= floors[i])
			return fd;

		int moved = fcntl(fd, F_DUPFD_CLOEXEC, floors[i]);

		if (moved >= 0) {
			close(fd);
			return moved;
		}
	}
	close_scoped(&fd);
	return -1;
}

struct owned_fd owned_fd_from(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? (struct owned_fd){ fd, status.st_dev, status.st_ino }
				       : (struct owned_fd){ .fd = -1 };
}

int owned_fd_get(const struct owned_fd *ours)
{
	struct owned_fd found = owned_fd_from(ours->fd);

	return found.device == ours->device && found.inode == ours->inode ? found.fd : -1;
}

void host_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t ns)
{
	struct timespec timeout = clock_timespec(ns);

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &timeout);
}

void host_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}
