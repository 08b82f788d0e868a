#include "instrument/log_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"

#define RUN_ATTRIBUTE "user.schedscope.run"

enum {
	STAT_PARENT = 4, /* Fields of /proc/PID/stat. */
	STAT_START = 22,
	MOST_ANCESTORS = 256,
	MOST_NAMES = 100000
};

static ssize_t read_proc_file(long pid, const char *name, char **text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%ld/%s", pid, name);
	return file_read_at(AT_FDCWD, path, 8 * MIB, text);
}

/* Fields are counted from the end of the second, the name, which can hold any character. */
static long stat_field(const char *stat, int field)
{
	const char *next = strrchr(stat, ')');

	for (int i = 2; next && i < field; i++)
		next = strchr(next + 1, ' ');
	return next ? strtol(next, NULL, 10) : 0;
}

static bool began_with_our_setting(long pid)
{
	const char *output = secure_getenv("SCHEDSCOPE_OUTPUT");
	const char *value = output ? output : secure_getenv("SCHEDSCOPE_SETUP");
	const char *name = output ? "SCHEDSCOPE_OUTPUT=" : "SCHEDSCOPE_SETUP=";
	SCOPED(free) char *text = NULL;
	ssize_t size = value && pid > 0 ? read_proc_file(pid, "environ", &text) : 0;

	for (const char *entry = text; size > 0 && entry < text + size; entry += strlen(entry) + 1)
		if (text_starts_with(entry, name))
			return strcmp(entry + strlen(name), value) == 0;
	return false;
}

/* A run is identified by the id and the start time of its oldest process. An exec changes neither. */
struct log_run log_run_find(void)
{
	struct log_run run = { .start = UINT64_MAX };
	char self[16] = "";
	long pid = readlink("/proc/self", self, sizeof(self) - 1) > 0 ? strtol(self, NULL, 10) : 0;

	for (int depth = 0; depth < MOST_ANCESTORS && (!depth || began_with_our_setting(pid)); depth++) {
		SCOPED(free) char *stat = NULL;

		if (read_proc_file(pid, "stat", &stat) < 0)
			break;

		long ticks = stat_field(stat, STAT_START);

		snprintf(run.id, sizeof(run.id), "%ld:%ld", pid, ticks);
		run.start = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
			    (uint64_t)ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
		pid = stat_field(stat, STAT_PARENT);
	}
	return run;
}

/* Without extended attributes, the file's time of change has to decide. That lags by up to a tick. */
static bool belongs_to_run(int fd, const struct stat *status, const struct log_run *run)
{
	char id[sizeof(run->id)] = "";

	if (fgetxattr(fd, RUN_ATTRIBUTE, id, sizeof(id) - 1) < 0 && errno == ENOTSUP)
		return clock_timespec_ns(status->st_mtim) + 10 * NS_PER_MS >= run->start;
	return *id && strcmp(id, run->id) == 0;
}

/*
 * Renames the existing file to FILE.old. Getting its lock proves that no logger writes it, and keeps another
 * logger from moving it at the same moment.
 */
static int move_aside(const struct output_file *file, const struct log_naming *naming)
{
	const char *name = basename(file->path);
	SCOPED(close) int fd = openat(file->directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
	char old[NAME_MAX + sizeof(".old")];
	struct stat status, named;

	if (fd >= 0 &&
	    ((flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) || fstat(fd, &status) < 0 ||
	     fstatat(file->directory, name, &named, AT_SYMLINK_NOFOLLOW) < 0 ||
	     named.st_ino != status.st_ino ||
	     (naming->keeps_run_files && belongs_to_run(fd, &status, &naming->run))))
		return -EEXIST;
	if (fd < 0 && errno == ENOENT)
		return 0;
	snprintf(old, sizeof(old), "%s.old", name);
	return renameat(file->directory, name, file->directory, old) < 0 ? -errno : 0;
}

/* A link is the fallback, since not every file system can rename without replacing. */
static int take_name(const struct output_file *file)
{
	const char *from = basename(file->temporary), *to = basename(file->path);
	int at = file->directory;

	if (renameat2(at, from, at, to, RENAME_NOREPLACE) == 0 ||
	    (errno != EEXIST && linkat(at, from, at, to, 0) == 0))
		return 0;
	return -errno;
}

/* Returns -EEXIST if the name is another logger's. */
static int create_as(const char *path, const struct log_naming *naming, struct schedscope_error *err)
{
	struct output_file file;
	int rc = output_file_open(&file, path,
				  (struct output_file_options){ .never_waits = naming->is_child }, err);

	if (rc < 0)
		return rc;
	if (file.is_regular) {
		flock(file.fd, LOCK_EX | LOCK_NB);
		fsetxattr(file.fd, RUN_ATTRIBUTE, naming->run.id, strlen(naming->run.id), 0);
		if ((rc = take_name(&file)) == -EEXIST && (rc = move_aside(&file, naming)) == 0)
			rc = take_name(&file);
	} else {
		fcntl(file.fd, F_SETFL, O_NONBLOCK);
	}

	int fd = rc < 0 ? error_from_errno(err, -rc, "choose another file; %s cannot be replaced", path)
			: file.fd;

	file.fd = rc < 0 ? file.fd : -1;
	output_file_close(&file, NULL);
	return fd;
}

int log_file_create(const char *stem, const char *extension, const struct log_naming *naming,
		    char path[PATH_MAX], struct schedscope_error *err)
{
	int fd = -EEXIST;

	for (int attempt = 0; fd == -EEXIST && attempt < MOST_NAMES; attempt++) {
		char suffix[32] = "";

		if (attempt)
			snprintf(suffix, sizeof(suffix), attempt == 1 ? "-%d" : "-%d-%d", getpid(), attempt);
		if (snprintf(path, PATH_MAX, "%s%s%s", stem, suffix, extension) >= PATH_MAX)
			return error_from_errno(err, ENAMETOOLONG, "cannot write %.100s...", stem);
		if (attempt || !naming->is_child || output_file_is_stream(path))
			fd = create_as(path, naming, err);
	}
	return fd;
}
