#include "capture/sleep_calls.h"

#include <string.h>
#include <sys/syscall.h>

/* These are newer than some headers, and have the same number on every machine. */
enum {
	NR_EPOLL_PWAIT2 = 441,
	NR_FUTEX_WAIT = 455,
};

static const uint8_t classes_by_number[CALL_NUMBERS] = {
	/* CALL_READ also stands for the calls that wait for a file in any other way. */
	[SYS_read] = CALL_READ,
	[SYS_readv] = CALL_READ,
	[SYS_pread64] = CALL_READ,
	[SYS_preadv] = CALL_READ,
	[SYS_preadv2] = CALL_READ,
	[SYS_recvfrom] = CALL_READ,
	[SYS_recvmsg] = CALL_READ,
	[SYS_recvmmsg] = CALL_READ,
	[SYS_accept] = CALL_READ,
	[SYS_accept4] = CALL_READ,
	[SYS_getdents64] = CALL_READ,
	[SYS_readahead] = CALL_READ,
	[SYS_fadvise64] = CALL_READ,
	[SYS_fsync] = CALL_READ,
	[SYS_fdatasync] = CALL_READ,
	[SYS_sync_file_range] = CALL_READ,
	[SYS_fallocate] = CALL_READ,
	[SYS_ftruncate] = CALL_READ,
	[SYS_write] = CALL_WRITE,
	[SYS_writev] = CALL_WRITE,
	[SYS_pwrite64] = CALL_WRITE,
	[SYS_pwritev] = CALL_WRITE,
	[SYS_pwritev2] = CALL_WRITE,
	[SYS_sendto] = CALL_WRITE,
	[SYS_sendmsg] = CALL_WRITE,
	[SYS_sendmmsg] = CALL_WRITE,
	[SYS_connect] = CALL_CONNECT,
	[SYS_flock] = CALL_FILE_LOCK,
	[SYS_fcntl] = CALL_FCNTL,
	[SYS_sendfile] = CALL_SENDFILE,
	[SYS_epoll_pwait] = CALL_EPOLL,
	[NR_EPOLL_PWAIT2] = CALL_EPOLL,
	[SYS_ppoll] = CALL_POLL,
	[SYS_pselect6] = CALL_SELECT,
	[SYS_restart_syscall] = CALL_RESTART,
	[SYS_io_uring_enter] = CALL_IO_URING,
	[SYS_io_getevents] = CALL_AIO,
	[SYS_io_pgetevents] = CALL_AIO,
	[SYS_futex] = CALL_FUTEX,
	[NR_FUTEX_WAIT] = CALL_FUTEX_WAIT,
	[SYS_futex_waitv] = CALL_FUTEX_WAITV,
	[SYS_semop] = CALL_SEMAPHORE,
	[SYS_semtimedop] = CALL_SEMAPHORE,
	[SYS_nanosleep] = CALL_TIMER,
	[SYS_clock_nanosleep] = CALL_TIMER,
	[SYS_rt_sigsuspend] = CALL_SIGNAL,
	[SYS_rt_sigtimedwait] = CALL_SIGNAL,
	[SYS_wait4] = CALL_CHILD,
	[SYS_waitid] = CALL_CHILD,
#ifdef SYS_poll /* Newer architectures lack these older calls. */
	[SYS_epoll_wait] = CALL_EPOLL,
	[SYS_poll] = CALL_POLL,
	[SYS_select] = CALL_SELECT,
	[SYS_pause] = CALL_SIGNAL,
#endif
};

void sleep_calls_fill(uint8_t classes[CALL_NUMBERS])
{
	memcpy(classes, classes_by_number, sizeof(classes_by_number));
}
