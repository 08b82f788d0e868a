#include "daemon/store.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/output_file.h"
#include "base/units.h"

#define LARGEST_USUAL_FLOOR (2 * GIB)

enum {
	USUAL_FLOOR_DIVISOR = 20
};

static void reveal_cut_short(const struct store *store, char name[STORE_NAME_SIZE])
{
	struct hidden_name hidden = store_hide(name);

	store_name_cut_short(name);
	renameat(store->fd, hidden.text, store->fd, name);
}

/* A trace that is cut short still opens; a profile does not. */
static void recover(struct store *store)
{
	struct store_listing listing = store_list(store->fd);

	for (size_t i = 0; i < listing.count; i++) {
		struct store_entry *entry = &listing.entries[i];

		store->last_number = MAX(store->last_number, entry->number);
		if (!entry->is_hidden)
			continue;
		if (entry->size && (entry->series == SERIES_TRACE || entry->series == SERIES_SNAPSHOT)) {
			reveal_cut_short(store, entry->name);
			store->recovered++;
		} else if (unlinkat(store->fd, store_hide(entry->name).text, 0) == 0) {
			string_list_add(&store->removed, "%s: an earlier daemon left it unfinished",
					store_hide(entry->name).text);
		}
	}
	free(listing.entries);
}

void store_tidy(struct store *store)
{
	if (store->fd < 0)
		return;
	if (!store->is_tidy)
		recover(store);
	store->is_tidy = true;
	prune(store->fd, store->options.keep, &store->removed);
}

/* A file can be opened in the directory only if no other user has planted a link on the way. */
static bool may_write(const struct store_options *options)
{
	struct output_file_options trust = { .has_owner = options->owner != (uid_t)-1,
					     options->owner,
					     options->group };
	struct output_file probe;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/.schedscope", options->path);
	trust.never_waits = true;

	int rc = output_file_open(&probe, path, trust, NULL);

	output_file_close(&probe, NULL);
	errno = -rc;
	return rc != -EACCES && rc != -EPERM && rc != -EROFS;
}

/* Gives a file to its owner and group. If the file system refuses, the file is still whole and private. */
static void hand_over(const struct store *store, int fd, mode_t shared_mode)
{
	if (fchown(fd, store->options.owner, store->options.group) == 0 && store->options.group_reads)
		fchmod(fd, shared_mode);
}

int store_open(struct store *store, struct schedscope_error *err)
{
	const char *path = store->options.path;
	struct stat status;

	/* Someone may have removed the directory. */
	if (store->fd >= 0 && fstat(store->fd, &status) == 0 && status.st_nlink)
		return 0;
	store_close(store);

	bool is_new = mkdir(path, 0700) == 0;
	int rc = 0;

	store->fd = is_new || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (store->fd < 0)
		rc = error_from_errno(err, errno, "choose another --dir, or create its parent; cannot use %s",
				      path);
	else if (!may_write(&store->options))
		rc = error_from_errno(
			err, errno,
			"choose a --dir that we can write to, and that no other user's link leads to; cannot use %s",
			path);
	else if (flock(store->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		rc = error_set(err, -EBUSY, "another daemon writes to %s; give this one another --dir", path);
	if (rc < 0) {
		store_close(store);
		return rc;
	}
	if (is_new)
		hand_over(store, store->fd, 0750);
	store->is_tidy = false;
	return 0;
}

int store_check_room(struct store *store, uint64_t bytes, struct schedscope_error *err)
{
	struct statvfs disk;
	int rc = store_open(store, err);

	/* Some file systems have no size. */
	if (rc < 0 || fstatvfs(store->fd, &disk) < 0 || !disk.f_blocks)
		return rc;

	uint64_t available = disk.f_bavail * disk.f_frsize, floor = store->options.min_free;

	if (floor == UINT64_MAX)
		floor = MIN(disk.f_blocks * disk.f_frsize / USUAL_FLOOR_DIVISOR, LARGEST_USUAL_FLOOR);
	if (available >= floor + bytes)
		return 0;
	return error_set(
		err, -ENOSPC,
		"cannot write to %s: the disk is full, but for what --min-free leaves to others (%s of %s); free some space, or lower --keep",
		store->options.path, units_size(MIN(available, floor)).text, units_size(floor).text);
}

int store_explain(const struct store *store, int rc, struct schedscope_error *err)
{
	char what[PATH_MAX];

	snprintf(what, sizeof(what), "to %s", store->options.path);
	return error_from_write(err, -rc, what);
}

int store_create(struct store *store, enum series series, uint64_t wall_time, const char *trigger,
		 struct store_file *file, struct schedscope_error *err)
{
	int rc = store_open(store, err);

	file->fd = -1;
	if (rc < 0)
		return rc;
	if (!store->is_tidy)
		store_tidy(store);
	store_name_file(file->name, series, ++store->last_number, wall_time);
	file->fd =
		openat(store->fd, store_hide(file->name).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file->fd < 0)
		return store_explain(store, -errno, err);
	/* On a file system without attributes, all snapshots count as one trigger's. */
	if (trigger)
		fsetxattr(file->fd, STORE_TRIGGER_ATTRIBUTE, trigger, strlen(trigger), 0);
	hand_over(store, file->fd, 0640);
	return 0;
}

static void close_file(struct store_file *file)
{
	close_scoped(&file->fd);
	file->fd = -1;
}

int store_finish(struct store *store, struct store_file *file, struct schedscope_error *err)
{
	if (fdatasync(file->fd) < 0 ||
	    renameat(store->fd, store_hide(file->name).text, store->fd, file->name) < 0) {
		int rc = store_explain(store, -errno, err);

		store_discard(store, file);
		return rc;
	}
	close_file(file);
	store_tidy(store);
	return 0;
}

void store_keep_cut_short(struct store *store, struct store_file *file)
{
	close_file(file);
	reveal_cut_short(store, file->name);
	store_tidy(store);
}

void store_discard(const struct store *store, struct store_file *file)
{
	if (file->fd >= 0)
		unlinkat(store->fd, store_hide(file->name).text, 0);
	close_file(file);
}

void store_close(struct store *store)
{
	close_scoped(&store->fd);
	store->fd = -1;
}
