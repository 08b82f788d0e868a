#include "capture/app.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "apps/ring_memory.h"
#include "base/error.h"
#include "base/file.h"
#include "base/machine.h"
#include "base/text.h"

DEFINE_SCOPED(DIR, closedir)

static void close_now(int *fd)
{
	close_scoped(fd);
	*fd = -1;
}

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

struct memfd_traits memfd_traits_find(void)
{
	SCOPED(close) int sample = memfd_create("sample", MFD_CLOEXEC);
	struct stat status;

	return (struct memfd_traits){ mount_of(sample), fstat(sample, &status) == 0 ? status.st_dev : 0 };
}

static void reclaim_soon(const struct app_reader *reader, size_t ring)
{
	app_janitor_reclaim(reader->access.context, reader->fd, reader->number, (uint32_t)ring);
}

struct app *app_new(int32_t pid, struct app_janitor *janitor)
{
	struct app *app = calloc(1, sizeof(*app));

	if (!app)
		return NULL;
	app->call = app->handed = app->pidfd = -1;
	app->descriptor = -1;
	app->janitor = janitor;
	app->reader = (struct app_reader){ .fd = -1,
					   .pid = pid,
					   .access = { app_reader_copy_from_file, reclaim_soon, janitor } };
	return app;
}

/* Only a memfd is sure to close at once, so any other descriptor goes to the janitor. */
void app_receive(struct app *app)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	struct stat status;
	int fd;

	if (app->call < 0 || app->handed >= 0 || !app_janitor_has_room(app->janitor) ||
	    recvmsg(app->call, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0 ||
	    message.msg_controllen < CMSG_LEN(sizeof(int)) || control.header.cmsg_type != SCM_RIGHTS)
		return;
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	if (fcntl(fd, F_GET_SEALS) >= 0 && fstat(fd, &status) == 0) {
		app->handed = fd;
		app->inode = status.st_ino;
	} else {
		app_janitor_close(app->janitor, fd);
	}
}

/*
 * The file could be anything, and opening a device or a FUSE file could hang. So its mount is checked first.
 */
static int reopen(const char *path, struct memfd_traits memfds)
{
	SCOPED(close) int handle = open(path, O_PATH | O_CLOEXEC);

	if (handle < 0)
		return error_code(errno);
	if (memfds.mount < 0 || mount_of(handle) != memfds.mount)
		return -ENOENT;

	int fd = open(file_path_of(handle).text, O_RDWR | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? error_code(errno) : fd;
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static int open_mapping(const struct app *app, int32_t tid, struct memfd_traits memfds)
{
	char path[96], line[256];

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);

	SCOPED(fclose) FILE *maps = fopen(path, "re");

	if (!maps)
		return error_code(errno);
	while (fgets(line, sizeof(line), maps)) {
		char *words[6], *rest = NULL, *end;

		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			words[i] = strtok_r(i ? NULL : line, " ", &rest);
		if (!words[5] || strcmp(words[5], "/memfd:" SHM_FILE_NAME) != 0 ||
		    strtoull(words[4], NULL, 10) != app->inode)
			continue;

		unsigned long start = strtoul(words[0], &end, 16);

		snprintf(path, sizeof(path), "/proc/%d/map_files/%lx-%lx", tid, start,
			 strtoul(end + (*end == '-'), NULL, 16));
		return reopen(path, memfds);
	}
	return -ENOENT;
}

static int open_through(const struct app *app, int32_t tid, struct memfd_traits memfds)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%ld", tid, app->descriptor);
	return app->descriptor >= 0 ? reopen(path, memfds) : open_mapping(app, tid, memfds);
}

/* A main thread that has ended shows no descriptors and no mappings. */
static int open_through_proc(const struct app *app, struct memfd_traits memfds)
{
	int32_t pid = app->reader.pid;
	int fd = open_through(app, pid, memfds);
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	SCOPED(closedir) DIR *threads = fd < 0 ? opendir(path) : NULL;

	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		int32_t tid = (int32_t)strtol(entry->d_name, NULL, 10);

		if (tid && tid != pid)
			return open_through(app, tid, memfds);
	}
	return fd;
}

/* A descriptor that was handed over shares its locks with the program, so it is opened anew too. */
static int open_memory(struct app *app, struct memfd_traits memfds)
{
	int fd = app->handed < 0 ? open_through_proc(app, memfds) : -ENOENT;

	/* The program may have sent its descriptor by now. After an exec, /proc shows the next program's. */
	app_receive(app);
	if (app->handed < 0)
		return fd;
	close_scoped(&fd);
	return reopen(file_path_of(app->handed).text, memfds);
}

/* The seal keeps our mapping from ever lying past the end of the file. */
static int map_header(struct app_reader *reader, struct stat *status)
{
	int seals = fcntl(reader->fd, F_GET_SEALS);
	uint64_t magic = 0;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(reader->fd, status) < 0 ||
	    status->st_size < (off_t)sizeof(*reader->header) ||
	    pread(reader->fd, &magic, sizeof(magic), 0) < 0 || magic != SHM_MAGIC)
		return -ENOENT;

	void *header = mmap(NULL, sizeof(*reader->header), PROT_READ | PROT_WRITE, MAP_SHARED, reader->fd, 0);

	if (header == MAP_FAILED)
		return error_code(errno);
	reader->header = header;
	/* The lock keeps the draining thread from waiting for swap. If it is refused, we go on without it. */
	mlock2(header, sizeof(*reader->header), MLOCK_ONFAULT);
	return 0;
}

/* The lock ends with us, which is how the program learns of our death. */
static int take_reader_number(struct app_reader *reader)
{
	for (uint32_t number = 1; number < SHM_READERS; number++) {
		if (fcntl(reader->fd, F_OFD_SETLK,
			  &(struct flock){ .l_type = F_WRLCK, .l_start = number, .l_len = 1 }) < 0)
			continue;
		reader->number = number;
		reader->header->readers &= ~(1U << number);
		rings_forget_reclaimer(reader->header, number);
		rings_drop_dead_readers(reader->header, reader->fd, number);
		return 0;
	}
	return -EUSERS;
}

static int take_hold(struct app *app, struct memfd_traits memfds, struct stat *status)
{
	int rc = app->reader.fd = open_memory(app, memfds);

	if (rc < 0 || (rc = map_header(&app->reader, status)) < 0)
		return rc;
	app->inode = status->st_ino;
	return take_reader_number(&app->reader);
}

static bool is_flocked(int fd)
{
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return true;
	return flock(fd, LOCK_UN) < 0;
}

static bool is_trusted_user(uid_t uid)
{
	return uid == 0 || uid == geteuid();
}

int app_open(struct app *app, struct memfd_traits memfds)
{
	struct app_reader *reader = &app->reader;
	struct stat status = { 0 };

	/* The pidfd comes first, so that the memory cannot be that of an earlier process with this id. */
	app->pidfd = (int)syscall(SYS_pidfd_open, reader->pid, 0);

	int rc = app->pidfd < 0 && errno != ESRCH && errno != EINVAL ? error_code(errno)
								     : take_hold(app, memfds, &status);

	if (rc < 0)
		return rc == -ENOENT ? -ESRCH : rc;
	/* Anyone can hand their memory to a set-user-ID program, so its maker must be trusted too. */
	app->has_trusted_user = (app->has_called || credentials_read(&app->credentials, reader->pid)) &&
				is_trusted_user(app->credentials.uid) && is_trusted_user(status.st_uid);
	app->has_lasting_lock = is_flocked(reader->fd);
	/* A program that has gone was most likely in our time namespace. */
	reader->clock_offset = machine_clock_offset_of(reader->pid, "boottime");
	if (app_has_ended(app) && !reader->clock_offset)
		reader->clock_offset = machine_clock_offset("boottime");
	if (!app_reader_attach(reader, app->called))
		return -ENOMEM;
	app->missed_start =
		atomic_fetch_and(&reader->header->given_up, ~app->called) & app->called && app->has_called;
	close_now(&app->call);
	close_now(&app->handed);
	return 0;
}

void app_decline(struct app *app, struct memfd_traits memfds)
{
	struct stat status;

	app_receive(app);
	if (app->called && app->handed >= 0 && app->reader.fd < 0)
		take_hold(app, memfds, &status);
	if (app->reader.header)
		app->reader.header->readers &= ~app->called;
}

static bool has_advert(int fd)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = SHM_ADVERT_OFFSET };

	return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

/* Without the lasting lock, a program that has closed its descriptor looks like one that has called exec. */
bool app_has_ended(const struct app *app)
{
	if (app->pidfd < 0 || poll(&(struct pollfd){ app->pidfd, POLLIN, 0 }, 1, 0) > 0)
		return true;
	return app->has_lasting_lock ? !is_flocked(app->reader.fd)
				     : app->has_successor && !has_advert(app->reader.fd);
}

static bool has_grown(const struct shm_header *header)
{
	uint32_t count = header->ring_count;

	for (uint32_t i = 0; i < MIN(count, SHM_RINGS); i++)
		if (header->rings[i].claim && header->rings[i].size > SHM_SMALLEST_RING)
			return true;
	return false;
}

void app_free(struct app *app)
{
	struct app_reader *reader = &app->reader;

	if (reader->number) {
		app_reader_detach(reader);
		/*
		 * With no reader left, the program makes no call in which it could shrink its rings itself.
		 */
		if (!app->ended_at && !reader->header->readers && has_grown(reader->header))
			app_janitor_reclaim(app->janitor, reader->fd, reader->number, JANITOR_ALL_RINGS);
	}
	if (reader->header)
		munmap(reader->header, sizeof(*reader->header));
	close_scoped(&reader->fd);
	close_scoped(&app->pidfd);
	close_scoped(&app->call);
	close_scoped(&app->handed);
	credentials_release(&app->credentials);
	free(app);
}
