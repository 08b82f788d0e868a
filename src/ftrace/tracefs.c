#include "ftrace/tracefs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

#define USUAL_PLACE "/sys/kernel/tracing"
#define LARGEST_FILE (16 * MIB)

/* Opens a mount that is attached nowhere, and that ends with its descriptor. */
static int open_detached(void)
{
	SCOPED(close) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;

	int fd = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	return fd < 0 ? -errno : fd;
}

static int open_root(struct schedscope_error *err)
{
	struct statfs status;
	bool is_mounted = statfs(USUAL_PLACE, &status) == 0 && status.f_type == TRACEFS_MAGIC;
	int fd = is_mounted ? open(USUAL_PLACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		fd = open_detached();
	if (fd == -EPERM)
		return error_set(
			err, fd,
			"reading the kernel's tracepoints needs root, or a readable tracefs at " USUAL_PLACE
			"; run it with sudo");
	if (fd == -ENODEV)
		return error_set(err, fd, "this kernel has no tracefs; boot one built with CONFIG_FTRACE=y");
	return fd < 0 ? error_from_errno(err, -fd, "cannot reach tracefs; mount it at " USUAL_PLACE) : fd;
}

static bool add_event(struct tracefs *tracefs, char *line)
{
	char *colon = strchr(line, ':');

	if (!colon)
		return true;
	*colon = '/';

	struct tracefs_event event = {
		.group = string_pool_copy(&tracefs->strings, line, (size_t)(colon - line)),
		.path = string_pool_copy(&tracefs->strings, line, strlen(line)),
	};

	if (!event.group || !event.path ||
	    !ARRAY_RESERVE(tracefs->events, tracefs->capacity, tracefs->count + 1))
		return false;
	event.name = event.path + (colon + 1 - line);
	tracefs->events[tracefs->count++] = event;
	return true;
}

static int compare_events(const void *a, const void *b)
{
	return strcmp(((const struct tracefs_event *)a)->path, ((const struct tracefs_event *)b)->path);
}

int tracefs_open(struct tracefs *tracefs, struct schedscope_error *err)
{
	SCOPED(free) char *list = NULL;

	tracefs->fd = open_root(err);
	if (tracefs->fd < 0)
		return tracefs->fd;

	ssize_t size = file_read_at(tracefs->fd, "available_events", LARGEST_FILE, &list);

	if (size < 0)
		return error_from_errno(
			err, (int)-size,
			"run it with sudo, on a kernel without lockdown=confidentiality; cannot list the kernel's tracepoints");

	bool added = add_event(tracefs, (char[]){ "ftrace:print" });

	for (char *rest = list, *line; added && (line = strsep(&rest, "\n"));)
		added = add_event(tracefs, line);
	if (!added)
		return error_no_memory(err);
	qsort(tracefs->events, tracefs->count, sizeof(*tracefs->events), compare_events);
	return 0;
}

int tracefs_read_format(const struct tracefs *tracefs, const struct tracefs_event *event, char **text,
			struct schedscope_error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "events/%s/format", event->path);

	ssize_t size = file_read_at(tracefs->fd, path, LARGEST_FILE, text);

	return size < 0 ? error_from_errno(err, (int)-size, "cannot read the format of %s", event->path) : 0;
}

void tracefs_close(struct tracefs *tracefs)
{
	close_scoped(&tracefs->fd);
	free(tracefs->events);
	string_pool_release(&tracefs->strings);
}
