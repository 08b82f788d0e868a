#include "capture/task_filter.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/array.h"
#include "base/error.h"
#include "event/event.h"

static int add_key(struct task_filter *filter, enum task_key_kind kind, uint64_t id,
		   struct schedscope_error *err)
{
	if (!ARRAY_RESERVE(filter->keys, filter->capacity, filter->count + 1))
		return error_no_memory(err);
	filter->keys[filter->count++] = (struct task_key){ id, kind };
	return 0;
}

static int add_id(struct task_filter *filter, enum task_key_kind kind, int32_t id,
		  struct schedscope_error *err)
{
	if (id < 0 || (kill(id, 0) < 0 && errno == ESRCH))
		return error_set(err, -ESRCH, "there is no %s %d; 'ps -eL' lists them",
				 kind == TASK_KEY_PID ? "process" : "thread", id);
	if (kind == TASK_KEY_PID && tgkill(id, id, 0) < 0 && errno == ESRCH)
		return error_set(err, -ESRCH, "%d is a thread and not a process; choose it as a tid", id);
	return add_key(filter, kind, (uint64_t)id, err);
}

/* Returns the directory, if it is a cgroup of a hierarchy that BPF can follow. */
static int open_cgroup(const char *mount, const char *path, enum task_key_kind *kind)
{
	char whole[PATH_MAX];
	struct statfs status;

	snprintf(whole, sizeof(whole), "%s%s", mount, path);

	int fd = open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -1;
	if (fstatfs(fd, &status) == 0) {
		*kind = status.f_type == CGROUP2_SUPER_MAGIC ? TASK_KEY_CGROUP : TASK_KEY_CPU_CGROUP;
		if (*kind == TASK_KEY_CGROUP ||
		    (status.f_type == CGROUP_SUPER_MAGIC && faccessat(fd, "cpu.shares", F_OK, 0) == 0))
			return fd;
	}
	close(fd);
	return -1;
}

static int add_cgroup(struct task_filter *filter, const char *path, struct schedscope_error *err)
{
	static const char *const mounts[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
					      "/sys/fs/cgroup/cpu/" };
	enum task_key_kind kind = TASK_KEY_CGROUP;
	struct stat status;

	for (size_t i = 0; *path && i < ARRAY_SIZE(mounts); i++) {
		SCOPED(close) int fd = open_cgroup(mounts[i], path, &kind);

		if (fd >= 0 && fstat(fd, &status) == 0)
			return add_key(filter, kind, status.st_ino, err);
	}
	return error_set(
		err, -ENOENT,
		"there is no cgroup '%s'; give its directory or its path under /sys/fs/cgroup, of cgroup v2 "
		"or of v1's cpu controller",
		path);
}

/* The kernel keeps only the start of a long name. */
static int add_name(struct capture_settings *settings, struct globs *globs, const char *name,
		    struct schedscope_error *err)
{
	bool literal = !strpbrk(name, "*?[\\");
	int rc = globs_add(globs, name, literal ? strnlen(name, COMM_SIZE - 1) : strlen(name), literal, err);

	if (globs->count > TASK_FILTER_MAX_NAMES)
		return error_set(err, -EINVAL, "more than the limit of %d names; cover several with one glob",
				 TASK_FILTER_MAX_NAMES);
	settings->filter_name_count = (uint8_t)globs->count;
	return MIN(rc, 0);
}

static bool has_ids(const struct schedscope_capture_options *options)
{
	return (options->pids && *options->pids) || (options->tids && *options->tids);
}

/* These terms can match tasks that no matching task has made. */
static bool has_open_terms(const struct schedscope_capture_options *options)
{
	return (options->comms && *options->comms) || (options->cgroups && *options->cgroups) ||
	       options->flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN;
}

bool task_filter_is_given(const struct schedscope_capture_options *options)
{
	return has_ids(options) || has_open_terms(options);
}

bool task_filter_has_only_ids(const struct schedscope_capture_options *options)
{
	return has_ids(options) && !has_open_terms(options);
}

int task_filter_build(struct task_filter *filter, const struct schedscope_capture_options *options,
		      struct capture_settings *settings, struct globs *globs, struct schedscope_error *err)
{
	int rc = 0;

	for (const int32_t *pid = options->pids; rc == 0 && pid && *pid; pid++)
		rc = add_id(filter, TASK_KEY_PID, *pid, err);
	for (const int32_t *tid = options->tids; rc == 0 && tid && *tid; tid++)
		rc = add_id(filter, TASK_KEY_TID, *tid, err);
	for (const char *const *path = options->cgroups; rc == 0 && path && *path; path++)
		rc = add_cgroup(filter, *path, err);
	for (const char *const *name = options->comms; rc == 0 && name && *name; name++)
		rc = add_name(settings, globs, *name, err);
	settings->filter_has_cgroups = options->cgroups && *options->cgroups;
	settings->filter_takes_children = !!(options->flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN);
	settings->has_task_filter = task_filter_is_given(options);
	settings->hides_others = !!(options->flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS);
	if (rc == 0 && settings->hides_others && !settings->has_task_filter)
		return error_set(
			err, -EINVAL,
			"hiding the others would hide every task; choose some by pid, tid, name or cgroup");
	return rc;
}
