#include "capture/probe_finder.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "probes/planner.h"
#include "symbols/dso_cache.h"
#include "symbols/files.h"

#define FIND_TIMEOUT (2 * NS_PER_S)
#define PLAN_TIMEOUT (60 * NS_PER_S)
#define ON_OVERLAY UINT64_MAX
#define ON_ANY_DEVICE (UINT64_MAX - 1)

/* A call may outlive everything else, so it has its own copy of the spec. */
struct probe_call {
	struct timed_call call;
	struct probe_spec spec;
	int32_t pid;
	bool wants_program; /* It looks for the process's program, which an upgrade may have taken off its
			       path. */
	int root;
	int fd;
	uint64_t file_key; /* It is 0 if there is no file. */
	uint64_t device;
	struct probe_plan plan;
	struct schedscope_error error;
};

static int find_replaced_program(const struct probe_call *call)
{
	char link[32], target[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/exe", call->pid);

	ssize_t length = readlink(link, target, sizeof(target) - 1);

	if (length <= 0 || strlen(path_without_deleted(target)) == (size_t)length)
		return -1;

	/* The name in the spec can be a link, and the link now leads to the new file. */
	SCOPED(close) int named = files_find_in(call->root, call->spec.path, true);
	SCOPED(close) int successor = files_find_in(call->root, target, true);
	struct stat a, b;
	bool is_same =
		strcmp(target, call->spec.path) == 0 || (fstat(named, &a) == 0 && fstat(successor, &b) == 0 &&
							 a.st_dev == b.st_dev && a.st_ino == b.st_ino);

	return is_same ? open(link, O_PATH | O_CLOEXEC) : -1;
}

static void find_file(struct timed_call *pointer)
{
	struct probe_call *call = (struct probe_call *)pointer;
	struct stat status;

	call->root = files_open_root(call->pid);

	SCOPED(close)
	int handle = call->wants_program ? find_replaced_program(call)
					 : files_find_in(call->root, call->spec.path, true);

	call->fd = files_open_handle(handle);
	if (call->fd < 0 || fstat(call->fd, &status) < 0)
		return;
	call->file_key = map_mix(map_mix(status.st_ino) ^ (uint64_t)status.st_size) ^
			 clock_timespec_ns(status.st_mtim);
	call->device = files_system_of(call->fd) == OVERLAYFS_SUPER_MAGIC ? ON_OVERLAY : status.st_dev;
}

static void plan_file(struct timed_call *pointer)
{
	struct probe_call *call = (struct probe_call *)pointer;

	call->plan.spec = &call->spec;
	planner_run(&call->plan, call->fd, call->root, &call->error);
}

static void discard(struct timed_call *pointer)
{
	struct probe_call *call = (struct probe_call *)pointer;

	probe_plan_release(&call->plan);
	close_scoped(&call->fd);
	close_scoped(&call->root);
	free(call);
}

static bool run(struct probe_finder *finder, struct probe_call *call, void (*step)(struct timed_call *),
		uint64_t timeout)
{
	call->call = (struct timed_call){ step, discard, .places = { PLACE_PROCESS(call->pid) } };
	return timed_calls_run(&finder->calls, &call->call, timeout);
}

/*
 * Returns whether that thing of the file has not been seen before. An overlay, such as each container of one
 * image has, shows the very same file on a device of its own. A second probe of it would count each call
 * twice.
 */
static bool is_new(struct probe_finder *finder, const struct probe_call *call, uint64_t thing)
{
	uint64_t key = map_mix(map_mix(call->file_key) ^ thing);

	if (map_get(&finder->seen, key ^ call->device) ||
	    map_get(&finder->seen, key ^ (call->device == ON_OVERLAY ? ON_ANY_DEVICE : ON_OVERLAY)))
		return false;
	return map_put(&finder->seen, key ^ call->device, finder) &&
	       map_put(&finder->seen, key ^ ON_ANY_DEVICE, finder);
}

/*
 * The kernel keeps a probe at its offset whatever is written to the file, which would corrupt a new program.
 * A write ends the watch, so each version of a file has its own.
 */
static int watch_for_writes(const struct probe_finder *finder, struct probe_call *call)
{
	int watch = inotify_add_watch(finder->inotify, file_path_of(call->fd).text, IN_MODIFY | IN_ONESHOT);

	if (watch >= 0)
		return watch;
	/* The text of this code speaks of a full disk. */
	if (errno == ENOSPC)
		return error_set(
			&call->error, -ENOSPC,
			"%s is not probed, since no inotify watch is left to tell if it is overwritten; raise fs.inotify.max_user_watches",
			call->spec.path);
	return error_from_errno(&call->error, errno,
				"%s is not probed, since it cannot be watched for writes", call->spec.path);
}

static bool attach_plan(struct probe_finder *finder, struct probe_call *call, const struct probe_spec *spec,
			int watch, struct warnings *warnings)
{
	bool has_any = false;

	for (size_t i = 0; warnings_at(&call->plan.warnings, i); i++)
		warnings_add(warnings, "%s", warnings_at(&call->plan.warnings, i));
	for (struct probe *probe; (probe = call->plan.first);) {
		call->plan.first = MOVE(probe->next);
		probe->spec = spec;
		finder->watches[MIN(finder->programs->probe_count, PROBE_LIMIT)] = watch;
		/* Two specs can name one probe, such as both sites of a pair. */
		if (!is_new(finder, call, ~probe->points[0].offset))
			probes_free(probe);
		else if (probe_programs_add(finder->programs, probe, call->fd, &call->error) < 0)
			return false;
		has_any = true;
	}
	return has_any;
}

static bool visit_file(struct probe_finder *finder, size_t index, int32_t pid, bool wants_program,
		       struct warnings *warnings)
{
	const struct probe_spec *spec = &finder->specs[index];
	struct spec_outcome *outcome = &finder->outcomes[index];
	struct probe_call *call = malloc(sizeof(*call));

	if (!call)
		return false;
	*call = (struct probe_call){
		.spec = *spec, .pid = pid, .wants_program = wants_program, .root = -1, .fd = -1
	};
	if (!run(finder, call, find_file, FIND_TIMEOUT))
		return false;

	/* The watch comes first, since a write during the planning spoils the plan too. */
	int watch = call->file_key && is_new(finder, call, index) ? watch_for_writes(finder, call) : -ENOENT;

	if (watch >= 0 && !run(finder, call, plan_file, PLAN_TIMEOUT)) {
		warnings_add(warnings, "%s could not be read in time, and is not probed", spec->path);
		return false;
	}

	bool is_probed = watch >= 0 && !call->error.code && attach_plan(finder, call, spec, watch, warnings);

	if (call->error.code && pid)
		warnings_add(warnings, "in process %d: %s", pid, call->error.message);
	else if (call->error.code)
		warnings_add(warnings, "%s", call->error.message);
	if (!outcome->error.code)
		outcome->error = call->error;
	outcome->files += is_probed;
	discard(&call->call);
	return is_probed;
}

size_t probe_finder_visit(struct probe_finder *finder, int32_t pid, struct warnings *warnings)
{
	size_t probed = 0;

	for (struct timed_call *late; (late = timed_calls_take_late(&finder->calls));)
		discard(late);
	for (size_t i = 0; i < finder->spec_count; i++) {
		if (finder->specs[i].kind == PROBE_KERNEL)
			continue;
		probed += visit_file(finder, i, pid, false, warnings);
		probed += pid && visit_file(finder, i, pid, true, warnings);
	}
	return probed;
}

void probe_finder_release(struct probe_finder *finder)
{
	timed_calls_release(&finder->calls);
	map_release(&finder->seen, NULL);
}
