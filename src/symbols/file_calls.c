#include "symbols/file_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbols/files.h"

#define LARGEST_TEXT (32 * MIB)
#define TEXT_TIMEOUT NS_PER_S
#define CLOSE_TIMEOUT NS_PER_S

struct close_call {
	struct timed_call call;
	int *handles;
	size_t count;
};

struct text_call {
	struct timed_call call;
	int32_t tid;
	enum text_result result;
	char *text;
};

static void discard_file_call(struct timed_call *pointer)
{
	struct file_call *call = (struct file_call *)pointer;

	close_scoped(&call->handle);
	elf_image_free(call->image);
	free(call);
}

struct file_call *file_call_from(struct timed_call *call)
{
	return call->discard == discard_file_call ? (struct file_call *)call : NULL;
}

static struct file_call *file_call_new(void (*run)(struct timed_call *call), const struct mapped_file *file,
				       int handle)
{
	struct file_call *call = calloc(1, sizeof(*call) + strlen(file->path) + 1);

	if (!call)
		return NULL;
	call->call.run = run;
	call->call.discard = discard_file_call;
	call->call.places[1] = PLACE_DEVICE(file->device);
	call->handle = handle < 0 ? -1 : fcntl(handle, F_DUPFD_CLOEXEC, 0);
	call->file = *file;
	call->file.path = memcpy(call->path, file->path, strlen(file->path));
	return call;
}

/* A time in the future is from before the wall clock was set back, and so counts as long ago. */
static uint64_t on_our_clock(struct timespec wall_time, uint64_t now)
{
	uint64_t age = clock_ns(CLOCK_REALTIME) - clock_timespec_ns(wall_time);

	return now - MIN(age, now);
}

enum lookup_method {
	BY_HANDLE,
	BY_MAPPING,
	BY_OWN_PATH,
	BY_OTHERS_PATH
};

/* On btrfs, stat() and a mapping disagree about the device; on overlayfs, about the inode too. */
static bool is_mapped_inode(const struct mapped_file *file, int handle, const struct stat *status,
			    enum lookup_method method)
{
	if (method == BY_HANDLE ||
	    (status->st_ino == file->inode && (status->st_dev == file->device || method != BY_OTHERS_PATH)))
		return true;

	uint32_t system = files_system_of(handle);

	if (system == OVERLAYFS_SUPER_MAGIC && (uint32_t)status->st_ino != (uint32_t)file->inode) {
		char path[PATH_MAX] = "";

		return method == BY_MAPPING &&
		       readlink(file_path_of(handle).text, path, sizeof(path) - 1) > 0 &&
		       strstr(path, strrchr(file->path, '/'));
	}
	return system == OVERLAYFS_SUPER_MAGIC ||
	       (system == BTRFS_SUPER_MAGIC && status->st_ino == file->inode);
}

/*
 * Where the device cannot match, the file must be one that no user could have put in the place of the real
 * one. Subvolumes of btrfs repeat inode numbers, so it takes the generation too.
 */
static bool is_certain(const struct mapped_file *file, uint32_t system, const struct stat *status)
{
	if (status->st_dev == file->device && status->st_ino == file->inode)
		return true;
	return (system == OVERLAYFS_SUPER_MAGIC || system == BTRFS_SUPER_MAGIC) && file->generation &&
	       (uint32_t)status->st_ino == (uint32_t)file->inode && status->st_uid == 0;
}

/*
 * Checks whether a candidate is the mapped file, and reads nothing of it otherwise. Takes over the handle.
 * Returns whether the search is over.
 */
static bool examine(struct file_call *call, int candidate, enum lookup_method method)
{
	const struct mapped_file *file = &call->file;
	uint64_t now = clock_kernel_ns(call->clock_offset);
	SCOPED(close) int handle = candidate;
	struct stat status;

	/* A wrong candidate that hangs must not bar the mapped file's device. */
	if (handle >= 0 && files_device_of(handle) == file->device)
		call->call.at = PLACE_DEVICE(file->device);
	if (handle < 0 || fstat(handle, &status) < 0 || !is_mapped_inode(file, handle, &status, method))
		return false;

	uint64_t checked = clock_kernel_ns(call->clock_offset), from = on_our_clock(status.st_ctim, checked);
	SCOPED(close) int fd = files_open_handle(handle);
	SCOPED(elf_end) Elf *elf = fd < 0 ? NULL : elf_file_open(fd);

	if (fd < 0)
		return false;
	/* Renaming or deleting a file changes its ctime too. A file that is still mapped was not replaced. */
	if (method == BY_MAPPING && on_our_clock(status.st_mtim, checked) <= file->time)
		from = MIN(from, file->time);

	uint32_t system = files_system_of(handle);

	call->is_elf = elf != NULL;
	call->is_certain = is_certain(file, system, &status);
	call->device = status.st_dev;
	call->inode = status.st_ino;
	call->version = (struct file_version){
		.from = from,
		.until = MAX(now, file->time),
		/* Containers that share a layer each see a device of their own. */
		.identity = { system == OVERLAYFS_SUPER_MAGIC ? 0 : status.st_dev, status.st_ino,
			      status.st_uid, clock_timespec_ns(status.st_ctim), (uint64_t)status.st_size },
		.size = (uint64_t)status.st_size,
		.modified = clock_timespec_ns(status.st_mtim),
		.build_id = elf ? elf_file_build_id(elf) : (struct build_id){ "" },
	};
	close_scoped(&call->handle);
	call->handle = handle;
	handle = -1; // NOLINT(clang-analyzer-deadcode.DeadStores)
	return from <= file->time;
}

static void find_file(struct timed_call *pointer)
{
	struct file_call *call = (struct file_call *)pointer;
	const struct mapped_file *file = &call->file;
	const int32_t owners[] = { file->tid, file->pid == file->tid ? 0 : file->pid, file->parent };
	int held = call->handle;

	call->handle = -1;
	if (examine(call, held, BY_HANDLE))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		pointer->at = PLACE_PROCESS(file->pid);
		if (owners[i] &&
		    examine(call, files_find_mapped(owners[i], file->start, file->end), BY_MAPPING))
			return;
	}
	/* Our own root comes last. */
	for (size_t i = 0; i <= ARRAY_SIZE(owners); i++) {
		bool is_ours = i == ARRAY_SIZE(owners);

		if (!is_ours && !owners[i])
			continue;
		pointer->at = PLACE_PROCESS(file->pid);

		SCOPED(close) int root = files_open_root(is_ours ? 0 : owners[i]);

		if (examine(call, files_find_in(root, file->path, true),
			    i < 2 ? BY_OWN_PATH : BY_OTHERS_PATH))
			return;
	}
}

struct file_call *file_call_find(const struct mapped_file *file, int handle, uint64_t clock_offset)
{
	struct file_call *call = file_call_new(find_file, file, handle);

	if (call) {
		call->call.places[0] = PLACE_PROCESS(file->pid);
		call->clock_offset = clock_offset;
	}
	return call;
}

/* With a build id to go by, a file that was only touched still counts as the same. */
static bool is_still_at(const struct file_version *version, int fd, const struct elf_image *image)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (uint64_t)status.st_size == version->size &&
	       strcmp(image->build_id.text, version->build_id.text) == 0 &&
	       (*version->build_id.text || clock_timespec_ns(status.st_mtim) == version->modified);
}

/* Loading can take a good part of a second, so the thread gives up any raised priority first. */
static void load_file(struct timed_call *pointer)
{
	struct file_call *call = (struct file_call *)pointer;
	SCOPED(close) int theirs = files_open_root(call->file.tid);
	SCOPED(close) int ours = files_open_root(0);
	SCOPED(close) int fd = files_open_handle(call->handle);

	if (theirs < 0)
		theirs = files_open_root(call->file.pid);
	if (theirs < 0 && call->file.parent)
		theirs = files_open_root(call->file.parent);
	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), 0));
	call->image = elf_image_load(
		fd,
		&(struct debug_search){ .roots = { theirs, ours }, .path = call->path, .room = call->room });
	if (call->image && !is_still_at(&call->version, fd, call->image))
		elf_image_free(MOVE(call->image));
}

struct file_call *file_call_load(const struct mapped_file *file, int handle,
				 const struct file_version *version, uint64_t image_key)
{
	struct file_call *call = file_call_new(load_file, file, handle);

	if (call) {
		call->call.places[0] = PLACE_FILE(image_key);
		call->version = *version;
		call->image_key = image_key;
	}
	return call;
}

static void close_handles(struct timed_call *pointer)
{
	struct close_call *call = (struct close_call *)pointer;

	while (call->count)
		close(call->handles[--call->count]);
}

static void discard_close_call(struct timed_call *call)
{
	close_handles(call);
	free(((struct close_call *)call)->handles);
	free(call);
}

void file_calls_close(struct timed_calls *calls, int *handles, size_t count)
{
	struct close_call *call = count ? calloc(1, sizeof(*call)) : NULL;

	if (!call) {
		while (count)
			close(handles[--count]);
		free(handles);
		return;
	}
	call->call.run = close_handles;
	call->call.discard = discard_close_call;
	call->handles = handles;
	call->count = count;
	if (timed_calls_run(calls, &call->call, CLOSE_TIMEOUT))
		discard_close_call(&call->call);
}

static void read_maps(struct timed_call *pointer)
{
	struct text_call *call = (struct text_call *)pointer;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", call->tid);

	SCOPED(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : file_read(fd, LARGEST_TEXT, &call->text);

	call->result = size > 0 ? TEXT_READ : size == -EFBIG ? TEXT_TOO_LARGE : TEXT_ABSENT;
}

static void discard_text_call(struct timed_call *call)
{
	free(((struct text_call *)call)->text);
	free(call);
}

enum text_result file_calls_read_maps(struct timed_calls *calls, int32_t pid, int32_t tid, char **text)
{
	struct text_call *call = calloc(1, sizeof(*call));

	if (!call)
		return TEXT_NO_ANSWER;
	call->call.run = read_maps;
	call->call.discard = discard_text_call;
	call->call.places[0] = PLACE_PROCESS(pid);
	call->tid = tid;
	if (!timed_calls_run(calls, &call->call, TEXT_TIMEOUT))
		return TEXT_NO_ANSWER;

	enum text_result result = call->result;

	*text = result == TEXT_READ ? MOVE(call->text) : NULL;
	discard_text_call(&call->call);
	return result;
}
