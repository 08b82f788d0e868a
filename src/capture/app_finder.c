#include "capture/app_finder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "apps/address.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "base/thread.h"
#include "capture/machine.h"

/* For programs in other network namespaces, which cannot reach our socket. */
#define SCAN_PERIOD (2 * NS_PER_S)
/* Callers come no faster than this, so that they cannot keep us busy. */
#define CALL_PAUSE (200 * NS_PER_US)

enum {
	APP_LIMIT = 1024
};

struct app_finder {
	pthread_t thread;
	int socket_fd;
	int stop_fd;
	int news_fd;
	long memory_mount; /* The mount that every memfd is on. */
	_Atomic bool is_stopping;
	_Atomic bool has_scanned;
	_Atomic uint32_t app_count;
	struct app *_Atomic news; /* Newest first. */
	pthread_mutex_t lock;	  /* Guards the rest. */
	struct map attached;	  /* By pid, to the inode. */
};

static long mount_of(int fd)
{
	char path[48], line[128];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);

	SCOPED(fclose) FILE *info = fopen(path, "re");

	while (info && fgets(line, sizeof(line), info))
		if (text_starts_with(line, "mnt_id:"))
			return strtol(line + strlen("mnt_id:"), NULL, 10);
	return -1;
}

/* The descriptor could be anything, and opening a device or a FUSE file could hang. So it is looked at first.
 */
static int open_memory(const struct app_finder *finder, int32_t pid, long number)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%ld", pid, number);

	SCOPED(close) int handle = open(path, O_PATH | O_CLOEXEC);

	if (handle < 0 || finder->memory_mount < 0 || mount_of(handle) != finder->memory_mount)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	return open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
}

/* The lock ends with us, which is how the program learns of our death. Returns 0 if none is free. */
static uint32_t take_reader_number(int fd)
{
	for (uint32_t number = 1; number < SHM_READERS; number++)
		if (fcntl(fd, F_OFD_SETLK,
			  &(struct flock){ .l_type = F_WRLCK, .l_start = number, .l_len = 1 }) == 0)
			return number;
	return 0;
}

static void app_free(struct app *app)
{
	if (app->reader.number)
		app_reader_detach(&app->reader);
	if (app->reader.header)
		munmap(app->reader.header, sizeof(*app->reader.header));
	close_scoped(&app->reader.fd);
	close_scoped(&app->pidfd);
	credentials_release(&app->credentials);
	free(app);
}
DEFINE_SCOPED(struct app, app_free)

/* The seal keeps our mapping from ever lying past the end of the file. */
static bool map_header(struct app_reader *reader, struct stat *status)
{
	int seals = fcntl(reader->fd, F_GET_SEALS);
	uint64_t magic = 0;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(reader->fd, status) < 0 ||
	    status->st_size < (off_t)sizeof(*reader->header) ||
	    pread(reader->fd, &magic, sizeof(magic), 0) < 0 || magic != SHM_MAGIC)
		return false;

	void *header = mmap(NULL, sizeof(*reader->header), PROT_READ | PROT_WRITE, MAP_SHARED, reader->fd, 0);

	reader->header = header == MAP_FAILED ? NULL : header;
	return reader->header;
}

static bool is_attached(struct app_finder *finder, int32_t pid, uint64_t inode)
{
	pthread_mutex_lock(&finder->lock);

	const uint64_t *known = map_get(&finder->attached, (uint32_t)pid);
	bool is_same = known && *known == inode;

	pthread_mutex_unlock(&finder->lock);
	return is_same;
}

static void hand_over(struct app_finder *finder, struct app *app)
{
	pthread_mutex_lock(&finder->lock);

	uint64_t *known = map_get_or_add(&finder->attached, (uint32_t)app->reader.pid, sizeof(*known));

	if (known)
		*known = app->inode;
	pthread_mutex_unlock(&finder->lock);
	finder->app_count++;
	app->next = finder->news;
	while (!atomic_compare_exchange_weak(&finder->news, &app->next, app))
		continue;
	eventfd_write(finder->news_fd, 1);
}

static bool is_trusted_user(uid_t uid)
{
	return uid == 0 || uid == geteuid();
}

static void attach(struct app_finder *finder, int32_t pid, long descriptor)
{
	SCOPED(app_free)
	struct app *app = pid > 0 && finder->app_count < APP_LIMIT ? calloc(1, sizeof(*app)) : NULL;
	struct stat status;

	if (!app)
		return;
	/* First, so that the memory cannot be that of an earlier process with this id. */
	app->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	app->reader = (struct app_reader){ .fd = open_memory(finder, pid, descriptor), .pid = pid };
	if (app->pidfd < 0 || !map_header(&app->reader, &status) ||
	    is_attached(finder, pid, app->inode = status.st_ino) ||
	    !(app->reader.number = take_reader_number(app->reader.fd)))
		return;
	/* Anyone can hand their memory to a set-user-ID program, so its maker must be trusted too. */
	app->has_trusted_user = credentials_read(&app->credentials, pid) &&
				is_trusted_user(app->credentials.uid) && is_trusted_user(status.st_uid);
	app->reader.clock_offset = machine_clock_offset_of(pid, "boottime");
	if (app_reader_attach(&app->reader))
		hand_over(finder, MOVE(app));
}

/* A line is "1: POSIX ADVISORY READ PID MAJOR:MINOR:INODE START END". The kernel fills in the pid. */
static void scan(struct app_finder *finder)
{
	SCOPED(fclose) FILE *locks = fopen("/proc/locks", "re");
	char line[256];

	while (locks && fgets(line, sizeof(line), locks) && !finder->is_stopping) {
		char *words[7] = { 0 }, *rest = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = strtok_r(i ? NULL : line, " ", &rest);
		if (!words[6] || strcmp(words[1], "POSIX") != 0 || !strchr(words[5], ':'))
			continue;

		uint64_t descriptor = strtoull(words[6], NULL, 10) - SHM_ADVERT_OFFSET;
		int32_t pid = (int32_t)strtol(words[4], NULL, 10);

		if (descriptor <= INT32_MAX &&
		    !is_attached(finder, pid, strtoull(strrchr(words[5], ':') + 1, NULL, 10)))
			attach(finder, pid, (long)descriptor);
	}
}

/* The caller's own address names its descriptor, so there is nothing to wait for. Hanging up is the answer.
 */
static void answer_call(struct app_finder *finder)
{
	struct sockaddr_un caller = { 0 };
	struct ucred peer = { 0 };
	SCOPED(close)
	int fd =
		accept4(finder->socket_fd, (void *)&caller, &(socklen_t){ sizeof(caller) - 1 }, SOCK_CLOEXEC);

	if (fd >= 0 && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	    text_starts_with(caller.sun_path + 1, SHM_PROGRAM_NAME))
		attach(finder, peer.pid, strtol(caller.sun_path + 1 + strlen(SHM_PROGRAM_NAME), NULL, 10));
}

static void *run(void *argument)
{
	struct app_finder *finder = argument;
	struct pollfd fds[] = { { finder->socket_fd, POLLIN, 0 }, { finder->stop_fd, POLLIN, 0 } };

	for (uint64_t next_scan = 0; !finder->is_stopping;) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now >= next_scan) {
			scan(finder);
			finder->has_scanned = true;
			next_scan = now + SCAN_PERIOD;
		} else if (poll(fds, ARRAY_SIZE(fds), (int)((next_scan - now) / NS_PER_MS) + 1) > 0 &&
			   fds[0].revents) {
			answer_call(finder);
			clock_sleep(CALL_PAUSE);
		}
	}
	return NULL;
}

/* Returns -1 if every name is taken; scans still find programs then. */
static int listen_for_calls(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	for (uint32_t number = 0; fd >= 0 && number < SHM_COLLECTORS; number++) {
		struct shm_address address = shm_collector_address(number);

		if (bind(fd, (void *)&address.socket, address.size) == 0 && listen(fd, SOMAXCONN) == 0)
			return fd;
	}
	close_scoped(&fd);
	return -1;
}

static void finder_free(struct app_finder *finder)
{
	close_scoped(&finder->socket_fd);
	close_scoped(&finder->stop_fd);
	close_scoped(&finder->news_fd);
	map_release(&finder->attached, free);
	free(finder);
}

int app_finder_open(struct app_finder **out, struct schedscope_error *err)
{
	struct app_finder *finder = calloc(1, sizeof(*finder));
	SCOPED(close) int sample = memfd_create("sample", MFD_CLOEXEC);

	if (!finder)
		return error_no_memory(err);
	pthread_mutex_init(&finder->lock, NULL);
	finder->memory_mount = mount_of(sample);
	finder->socket_fd = listen_for_calls();
	finder->stop_fd = eventfd(0, EFD_CLOEXEC);
	finder->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int rc = finder->stop_fd < 0 || finder->news_fd < 0
			 ? errno
			 : thread_start(&finder->thread, "schedscope-app", run, finder);

	if (rc) {
		finder_free(finder);
		return error_from_errno(err, rc, "cannot start the thread that finds instrumented programs");
	}
	*out = finder;
	return 0;
}

void app_finder_await_first_scan(struct app_finder *finder)
{
	for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + NS_PER_S;
	     !finder->has_scanned && clock_ns(CLOCK_MONOTONIC) < end;)
		clock_sleep(CALL_PAUSE);
}

int app_finder_fd(const struct app_finder *finder)
{
	return finder->news_fd;
}

struct app *app_finder_take(struct app_finder *finder)
{
	struct app *oldest_first = NULL;

	for (struct app *app = atomic_exchange(&finder->news, NULL), *next; app; app = next) {
		next = app->next;
		app->next = oldest_first;
		oldest_first = app;
	}
	return oldest_first;
}

void app_finder_let_go(struct app_finder *finder, struct app *app)
{
	pthread_mutex_lock(&finder->lock);

	uint64_t *known = map_get(&finder->attached, (uint32_t)app->reader.pid);

	if (known && *known == app->inode) {
		map_remove(&finder->attached, (uint32_t)app->reader.pid);
		free(known);
	}
	pthread_mutex_unlock(&finder->lock);
	finder->app_count--;
	app_free(app);
}

void app_finder_close(struct app_finder *finder)
{
	if (!finder)
		return;
	finder->is_stopping = true;
	eventfd_write(finder->stop_fd, 1);
	pthread_join(finder->thread, NULL);
	for (struct app *app = app_finder_take(finder), *next; app; app = next) {
		next = app->next;
		app_free(app);
	}
	finder_free(finder);
}
