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

static int add_key(struct task_filter *choice, enum chosen_kind kind, uint64_t id,
		   struct schedscope_error *err)
{
	if (!ARRAY_RESERVE(choice->keys, choice->capacity, choice->count + 1))
		return error_no_memory(err);
	choice->keys[choice->count++] = (struct chosen_key){ id, kind };
	return 0;
}

static int add_id(struct task_filter *choice, enum chosen_kind kind, int32_t id, struct schedscope_error *err)
{
	if (id < 0 || (kill(id, 0) < 0 && errno == ESRCH))
		return error_set(err, -ESRCH, "there is no %s %d; 'ps -eL' lists them",
				 kind == CHOSEN_PID ? "process" : "thread", id);
	if (kind == CHOSEN_PID && tgkill(id, id, 0) < 0 && errno == ESRCH)
		return error_set(err, -ESRCH, "%d is a thread and not a process; choose it as a tid", id);
	return add_key(choice, kind, (uint64_t)id, err);
}

/* Returns the directory, if it is a cgroup of a hierarchy that BPF can follow. */
static int open_cgroup(const char *mount, const char *path, enum chosen_kind *kind)
{
	char whole[PATH_MAX];
	struct statfs status;

	snprintf(whole, sizeof(whole), "%s%s", mount, path);

	int fd = open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return -1;
	if (fstatfs(fd, &status) == 0) {
		*kind = status.f_type == CGROUP2_SUPER_MAGIC ? CHOSEN_CGROUP : CHOSEN_CPU_CGROUP;
		if (*kind == CHOSEN_CGROUP ||
		    (status.f_type == CGROUP_SUPER_MAGIC && faccessat(fd, "cpu.shares", F_OK, 0) == 0))
			return fd;
	}
	close(fd);
	return -1;
}

static int add_cgroup(struct task_filter *choice, const char *path, struct schedscope_error *err)
{
	static const char *const mounts[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
					      "/sys/fs/cgroup/cpu/" };
	enum chosen_kind kind = CHOSEN_CGROUP;
	struct stat status;

	for (size_t i = 0; *path && i < ARRAY_SIZE(mounts); i++) {
		SCOPED(close) int fd = open_cgroup(mounts[i], path, &kind);

		if (fd >= 0 && fstat(fd, &status) == 0)
			return add_key(choice, kind, status.st_ino, err);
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

	if (globs->count > MAX_CHOSEN_NAMES)
		return error_set(err, -EINVAL, "more than the limit of %d names; cover several with one glob",
				 MAX_CHOSEN_NAMES);
	settings->chosen_names = (uint8_t)globs->count;
	return MIN(rc, 0);
}

int task_filter_build(struct task_filter *choice, const struct schedscope_capture_options *options,
		      struct capture_settings *settings, struct globs *globs, struct schedscope_error *err)
{
	int rc = 0;

	for (const int32_t *pid = options->pids; rc == 0 && pid && *pid; pid++)
		rc = add_id(choice, CHOSEN_PID, *pid, err);
	for (const int32_t *tid = options->tids; rc == 0 && tid && *tid; tid++)
		rc = add_id(choice, CHOSEN_TID, *tid, err);
	for (const char *const *path = options->cgroups; rc == 0 && path && *path; path++)
		rc = add_cgroup(choice, *path, err);
	for (const char *const *name = options->comms; rc == 0 && name && *name; name++)
		rc = add_name(settings, globs, *name, err);
	settings->chooses_cgroups = options->cgroups && *options->cgroups;
	settings->chooses_children = !!(options->flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN);
	settings->chooses_tasks = choice->count || settings->chosen_names || settings->chooses_children;
	settings->hides_others = !!(options->flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS);
	if (rc == 0 && settings->hides_others && !settings->chooses_tasks)
		return error_set(
			err, -EINVAL,
			"hiding the others would hide every task; choose some by pid, tid, name or cgroup");
	return rc;
}
