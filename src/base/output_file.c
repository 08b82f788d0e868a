#include "base/output_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/error.h"
#include "base/random.h"

enum {
	MOST_LINKS = 40, /* The kernel's limit. */
	PLANTED = -ENOTUNIQ
};

/* Follows a path one name at a time. Each step holds a descriptor, so nothing can be swapped behind it. */
struct walk {
	struct output_file_options options;
	int directory;
	int found;	    /* What the last name stands for, as O_PATH; -1 if there is nothing. */
	struct stat status; /* The status of what was found. */
	bool is_descriptor; /* The last name is one of /proc's links. */
	int links;
	char name[NAME_MAX + 1];
	char done[PATH_MAX]; /* The way to the directory: empty, or with a slash at its end. */
	char rest[PATH_MAX];
};

static void walk_release_scoped(struct walk *walk)
{
	close_scoped(&walk->directory);
	close_scoped(&walk->found);
}

static void replace_fd(int *fd, int fresh)
{
	close_scoped(fd);
	*fd = fresh;
}

/* This is the kernel's rule for fs.protected_symlinks and fs.protected_fifos, at their strictest. */
static bool is_planted(const struct walk *walk)
{
	uid_t owner = walk->status.st_uid;
	struct stat directory;

	if (owner == 0 || owner == geteuid() || (walk->options.has_owner && owner == walk->options.owner))
		return false;
	return fstat(walk->directory, &directory) < 0 ||
	       (directory.st_mode & S_ISVTX && directory.st_mode & (S_IWGRP | S_IWOTH) &&
		directory.st_uid != owner);
}

/* Moves the next name out of the rest, and opens what it stands for. */
static int find_next(struct walk *walk)
{
	size_t slashes = strspn(walk->rest, "/"), length = strcspn(walk->rest + slashes, "/");

	if (!length)
		return -EISDIR;
	if (length > NAME_MAX)
		return -ENAMETOOLONG;
	*(char *)mempcpy(walk->name, walk->rest + slashes, length) = '\0';
	memmove(walk->rest, walk->rest + slashes + length, strlen(walk->rest + slashes + length) + 1);
	replace_fd(&walk->found, openat(walk->directory, walk->name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
	if (walk->found < 0)
		return errno == ENOENT && !*walk->rest ? 0 : -errno;
	return fstat(walk->found, &walk->status) < 0 ? -errno : 0;
}

static int start_from(struct walk *walk, const char *directory)
{
	replace_fd(&walk->directory, open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
	stpcpy(walk->done, *directory == '/' ? "/" : "");
	return walk->directory < 0 ? -errno : 0;
}

/* Puts the link's text before the rest. */
static int expand_link(struct walk *walk)
{
	char text[PATH_MAX];
	ssize_t length = readlinkat(walk->found, "", text, sizeof(text));
	size_t rest = strlen(walk->rest) + 1;

	if (length <= 0)
		return length ? -errno : -ENOENT;
	if (++walk->links > MOST_LINKS)
		return -ELOOP;
	if ((size_t)length + rest > sizeof(walk->rest))
		return -ENAMETOOLONG;
	memmove(walk->rest + length, walk->rest, rest);
	memcpy(walk->rest, text, (size_t)length);
	return *text == '/' ? start_from(walk, "/") : 0;
}

static int enter_directory(struct walk *walk)
{
	if (strlen(walk->done) + strlen(walk->name) + sizeof("/") > sizeof(walk->done))
		return -ENAMETOOLONG;
	stpcpy(stpcpy(strchr(walk->done, '\0'), walk->name), "/");
	replace_fd(&walk->directory, walk->found);
	walk->found = -1;
	return S_ISDIR(walk->status.st_mode) ? 0 : -ENOTDIR;
}

/* The text of a link in /proc need not be a path, so the kernel follows those. */
static int follow_if_in_proc(struct walk *walk)
{
	struct statfs system;

	if (fstatfs(walk->found, &system) < 0 || system.f_type != PROC_SUPER_MAGIC)
		return 0;
	replace_fd(&walk->found, openat(walk->directory, walk->name, O_PATH | O_CLOEXEC));
	walk->is_descriptor = !*walk->rest;
	return walk->found < 0 || fstat(walk->found, &walk->status) < 0 ? -errno : 0;
}

static int walk_path(struct walk *walk, const char *path)
{
	if (!*path || snprintf(walk->rest, sizeof(walk->rest), "%s", path) >= (int)sizeof(walk->rest))
		return *path ? -ENAMETOOLONG : -ENOENT;

	int rc = start_from(walk, *path == '/' ? "/" : ".");

	while (rc == 0 && (rc = find_next(walk)) == 0 && walk->found >= 0) {
		if (!S_ISREG(walk->status.st_mode) && !S_ISDIR(walk->status.st_mode) && is_planted(walk))
			return PLANTED;
		if (S_ISLNK(walk->status.st_mode) && (rc = follow_if_in_proc(walk)) < 0)
			return rc;
		if (S_ISLNK(walk->status.st_mode))
			rc = expand_link(walk);
		else if (*walk->rest)
			rc = enter_directory(walk);
		else
			return S_ISDIR(walk->status.st_mode) ? -EISDIR : 0;
	}
	return rc;
}

static bool found_stream(const struct walk *walk)
{
	return walk->found >= 0 && (walk->is_descriptor || !S_ISREG(walk->status.st_mode));
}

bool output_file_is_stream(const char *path)
{
	SCOPED(walk_release) struct walk walk = { .directory = -1, .found = -1 };

	return walk_path(&walk, path) == 0 && found_stream(&walk);
}

static int explain(const struct output_file *file, int rc, struct schedscope_error *err)
{
	const char *reason;

	switch (-rc) {
	case ENOENT:
	case ENOTDIR:
		reason = "its directory does not exist or takes no files; create it, or";
		break;
	case EISDIR:
		reason = "it is a directory;";
		break;
	case EROFS:
		reason = "the file system is read-only;";
		break;
	case EACCES:
	case EPERM:
		reason = "permission denied;";
		break;
	case -PLANTED:
		reason = "it leads through a link or pipe that another user has put in a shared directory; "
			 "remove that, or";
		rc = -EACCES;
		break;
	default:
		return error_from_write(err, -rc, file->label);
	}
	return error_set(err, rc, "cannot write %s: %s %s", file->label, reason, file->advice);
}

/* In a sticky directory, nobody else can have replaced what the walk trusted. */
static int open_stream(struct output_file *file, const struct walk *walk)
{
	file->fd = openat(walk->directory, walk->name,
			  O_WRONLY | O_CLOEXEC | O_NOCTTY | (walk->is_descriptor ? O_TRUNC : O_NOFOLLOW) |
				  (walk->options.never_waits ? O_NONBLOCK : 0));
	return file->fd < 0 ? -errno : 0;
}

static int create_temporary(struct output_file *file, struct walk *walk)
{
	char path[sizeof(file->temporary)];

	if (snprintf(path, sizeof(path), "%s.schedscope-%016" PRIx64, walk->done, random_word()) >=
		    (int)sizeof(path) ||
	    snprintf(file->path, sizeof(file->path), "%s%s", walk->done, walk->name) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	file->fd = openat(walk->directory, basename(path), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file->fd < 0)
		return -errno;
	memcpy(file->temporary, path, sizeof(path));
	file->is_regular = true;
	file->directory = walk->directory;
	walk->directory = -1;
	/* Where the file system refuses, the file is still whole and private. */
	if (walk->options.has_owner && fchown(file->fd, walk->options.owner, walk->options.group) < 0)
		errno = 0;
	return 0;
}

int output_file_open(struct output_file *file, const char *path, struct output_file_options options,
		     struct schedscope_error *err)
{
	SCOPED(walk_release) struct walk walk = { .options = options, .directory = -1, .found = -1 };
	int rc = walk_path(&walk, path);

	*file = (struct output_file){ .fd = -1,
				      .label = path,
				      .advice = options.advice ? options.advice : "choose another file" };
	if (rc == 0)
		rc = found_stream(&walk) ? open_stream(file, &walk) : create_temporary(file, &walk);
	return rc < 0 ? explain(file, rc, err) : 0;
}

static void forget_temporary(struct output_file *file)
{
	close(file->directory);
	file->temporary[0] = '\0';
}

int output_file_commit(struct output_file *file, struct schedscope_error *err)
{
	const char *name = basename(file->path);
	char old[PATH_MAX + sizeof(".old")];
	int at = file->directory;

	if (!file->temporary[0])
		return 0;
	snprintf(old, sizeof(old), "%s.old", file->path);

	bool moved = renameat(at, name, at, basename(old)) == 0;

	if (!moved && errno != ENOENT)
		return error_from_errno(err, errno, "%s; the existing %s cannot become %s", file->advice,
					file->label, old);
	if (renameat(at, basename(file->temporary), at, name) < 0) {
		int rc = -errno;

		if (moved)
			renameat(at, basename(old), at, name);
		return explain(file, rc, err);
	}
	forget_temporary(file);
	return 0;
}

int output_file_close(struct output_file *file, struct schedscope_error *err)
{
	int fd = file->fd;

	if (file->temporary[0]) {
		unlinkat(file->directory, basename(file->temporary), 0);
		forget_temporary(file);
	}
	file->fd = -1;
	return fd >= 0 && close(fd) < 0 ? error_from_write(err, errno, file->label) : 0;
}
