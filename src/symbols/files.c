#include "symbols/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/macros.h"

enum {
	/* This limits the links and ".." in one path. The kernel follows 40 links. */
	MOST_DETOURS = 80
};

/*
 * openat2() could resolve a path inside a root, but systemd's RestrictSUIDSGID and other seccomp filters
 * refuse it. So the kernel is given one name at a time, and never follows a link or "..".
 */
struct path_walk {
	int root;
	int at;		     /* The handle that has been reached, or -1. */
	char done[PATH_MAX]; /* The path of `at`, which has no links. */
	char rest[2 * PATH_MAX];
};

int files_open_root(int32_t tid)
{
	char path[32] = "/";

	if (tid)
		snprintf(path, sizeof(path), "/proc/%d/root", tid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void move_to(struct path_walk *walk, int handle)
{
	if (walk->at != walk->root)
		close_scoped(&walk->at);
	walk->at = handle;
}

/* Puts `path` before what remains. If it is absolute, the walk starts again at the root. */
static bool redirect(struct path_walk *walk, const char *path, const char *remainder)
{
	size_t length = strlen(path), remaining = strlen(remainder) + 1;

	if (length + remaining > sizeof(walk->rest))
		return false;
	memmove(walk->rest + length, remainder, remaining);
	memcpy(walk->rest, path, length); // NOLINT(bugprone-not-null-terminated-result)
	if (*path == '/') {
		move_to(walk, walk->root);
		*walk->done = '\0';
	}
	return true;
}

/*
 * The real parent of a directory that is being moved can be outside the root, so this walks down from the
 * root again.
 */
static bool go_up(struct path_walk *walk, const char *remainder)
{
	char *slash = strrchr(walk->done, '/');

	if (slash)
		slash[1] = '\0';
	return redirect(walk, walk->done, remainder);
}

/* Takes the first name off the rest. */
static bool advance(struct path_walk *walk, bool follows_last_link, unsigned *detours)
{
	const char *start = walk->rest + strspn(walk->rest, "/"), *remainder = strchrnul(start, '/');
	size_t length = (size_t)(remainder - start), done = strlen(walk->done);
	char name[PATH_MAX];
	struct stat status;

	if (done + length + 1 >= sizeof(walk->done))
		return false;
	*(char *)mempcpy(name, start, length) = '\0';
	if (!length || strcmp(name, ".") == 0)
		return redirect(walk, "", remainder);
	if (strcmp(name, "..") == 0)
		return ++*detours <= MOST_DETOURS && go_up(walk, remainder);
	SCOPED(close) int next = openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (next < 0 || fstat(next, &status) < 0)
		return false;
	if (S_ISLNK(status.st_mode) && (*remainder || follows_last_link)) {
		ssize_t size = readlinkat(next, "", name, sizeof(name) - 1);

		name[MAX(size, 0)] = '\0';
		return size > 0 && ++*detours <= MOST_DETOURS && redirect(walk, name, remainder);
	}
	if (*remainder && !S_ISDIR(status.st_mode))
		return false;
	walk->done[done] = '/';
	memcpy(walk->done + done + 1, name, length + 1);
	move_to(walk, next);
	next = -1; // NOLINT(clang-analyzer-deadcode.DeadStores)
	return redirect(walk, "", remainder);
}

int files_find_in(int root, const char *path, bool follows_last_link)
{
	struct path_walk walk = { .root = root, .at = root };
	bool is_found = root >= 0 && redirect(&walk, path, "");

	for (unsigned detours = 0; is_found && *walk.rest;)
		is_found = advance(&walk, follows_last_link, &detours);
	if (is_found && walk.at != root)
		return walk.at;
	move_to(&walk, -1);
	return -1;
}

int files_find_mapped(int32_t tid, uint64_t start, uint64_t end)
{
	char path[80];

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, start, end);
	return open(path, O_PATH | O_CLOEXEC);
}

int files_open_handle(int handle)
{
	struct stat status;

	if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return open(file_path_of(handle).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

dev_t files_device_of(int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) == 0
		       ? makedev(status.stx_dev_major, status.stx_dev_minor)
		       : 0;
}

uint32_t files_system_of(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
}

bool files_is_trusted(int fd, uid_t owner)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (status.st_uid == 0 || status.st_uid == owner) &&
	       !(status.st_mode & S_IWOTH);
}
