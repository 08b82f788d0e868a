#include "symbols/jit_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbols/files.h"

#define READ_TIMEOUT NS_PER_S
#define PART_SIZE (4 * MIB)
/* A process may have this much read at once, and then so much more in each second. */
#define FULL_ALLOWANCE (128 * MIB)
#define ALLOWANCE_PER_SECOND (4 * MIB)
/* The times of files and of processes are those of the timer's last tick. */
#define LONGEST_TICK (10 * NS_PER_MS)

enum {
	MOST_HANDLES = 256,
	START_TIME_FIELD = 22
};

/* A call may outlive everything else, so it has its own copy of all that it uses. */
struct read_call {
	struct timed_call call;
	struct jit_file_state state;
	uint64_t clock_offset;
	bool is_last;
	struct mapped_file dump; /* Its path is empty unless the process has mapped one. */
	char dump_path[PATH_MAX];

	bool is_untrusted;
	bool is_gone;
	uint64_t unread; /* What the file has beyond the part. */
	uint64_t modified;
	char *bytes;
	size_t size;
};

static int open_root(const struct jit_file_state *state)
{
	int root = files_open_root(state->pid);

	return root < 0 ? files_open_root(state->tid) : root;
}

/* The name of a process can hold anything, so the fields are counted from its end. */
static void find_start(struct read_call *call)
{
	SCOPED(free) char *text = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/stat", call->state.pid);

	const char *field = file_read_at(AT_FDCWD, path, 4 * KIB, &text) > 0 ? strrchr(text, ')') : NULL;

	for (int number = 2; field && number < START_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	if (field) {
		uint64_t start = strtoull(field, NULL, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));

		call->state.process_start = start - MIN(start, call->clock_offset);
	}
	call->state.has_sought_start = true;
}

static bool is_inode(int handle, uint64_t inode)
{
	struct stat status;

	return handle >= 0 && fstat(handle, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)inode;
}

/* A process that has ended is sought in our own root, unless it had a pid namespace to itself. */
static int find_in_root(const struct jit_file_state *state, const char *path)
{
	SCOPED(close) int root = open_root(state);

	if (root < 0 && state->own_pid == state->pid)
		root = files_open_root(0);
	return files_find_in(root, path, true);
}

static void find_dump(struct read_call *call)
{
	struct jit_file_state *state = &call->state;
	int handle = files_find_mapped(state->pid, call->dump.start, call->dump.end);

	if (!is_inode(handle, call->dump.inode)) {
		close_scoped(&handle);
		handle = find_in_root(state, call->dump_path);
	}
	if (!is_inode(handle, call->dump.inode)) {
		close_scoped(&handle);
		return;
	}
	close_scoped(&state->handle);
	state->handle = handle;
	state->kind = JIT_FILE_DUMP;
}

/* Returns a handle. Anyone can put a link in /tmp, so none is followed. */
static int find_file(struct read_call *call)
{
	struct jit_file_state *state = &call->state;
	char name[32];

	if (*call->dump_path &&
	    (state->kind == JIT_FILE_NONE || (state->kind == JIT_FILE_DUMP && state->handle < 0)))
		find_dump(call);
	if (state->kind == JIT_FILE_DUMP)
		return fcntl(state->handle, F_DUPFD_CLOEXEC, 0);
	if (state->handle < 0)
		state->handle = find_in_root(state, "/tmp");
	snprintf(name, sizeof(name), "perf-%d.map", state->own_pid);
	return files_find_in(state->handle, name, false);
}

static struct jit_file_mark mark_at(int fd, const struct stat *status, uint64_t size)
{
	struct jit_file_mark mark = { status->st_ino, clock_timespec_ns(status->st_mtim), size, "" };
	size_t length = MIN(size, sizeof(mark.tail));

	if (pread(fd, mark.tail, length, (off_t)(size - length)) != (ssize_t)length)
		mark.inode = 0;
	return mark;
}

/* Some tools write the whole map anew each time that they are asked. */
static bool has_only_grown(int fd, const struct stat *status, const struct jit_file_mark *old)
{
	struct jit_file_mark now = mark_at(fd, status, old->size);

	return now.inode == old->inode && memcmp(now.tail, old->tail, sizeof(now.tail)) == 0 &&
	       ((uint64_t)status->st_size > old->size || now.modified == old->modified);
}

static void read_part(struct read_call *call, int fd, const struct stat *status)
{
	struct jit_file_state *state = &call->state;
	uint64_t size = (uint64_t)status->st_size, now = clock_kernel_ns(call->clock_offset);
	uint64_t wall = clock_ns(CLOCK_REALTIME), age = wall - MIN(wall, clock_timespec_ns(status->st_mtim));

	call->modified = MIN(now - MIN(age, now) + LONGEST_TICK, now);
	if (!has_only_grown(fd, status, &state->mark))
		state->offset = 0;
	/* An earlier process with the same pid has left it. */
	if (state->kind == JIT_FILE_NONE && call->modified + LONGEST_TICK < state->process_start) {
		state->offset = size;
		state->mark = mark_at(fd, status, size);
		return;
	}
	if (state->kind == JIT_FILE_NONE)
		state->kind = JIT_FILE_MAP;

	size_t wanted = MIN(size - MIN(size, state->offset), PART_SIZE);
	ssize_t count = wanted && (call->bytes = malloc(wanted + 1))
				? pread(fd, call->bytes, wanted, (off_t)state->offset)
				: 0;

	if (count > 0) {
		call->size = (size_t)count;
		call->bytes[count] = '\0';
		call->unread = size - state->offset - call->size;
	}
	state->mark = mark_at(fd, status, MIN(size, state->offset + call->size));
}

static void run(struct timed_call *pointer)
{
	struct read_call *call = (struct read_call *)pointer;
	const uid_t *owners = call->state.owners;
	SCOPED(close) int root = call->is_last ? open_root(&call->state) : -1;
	struct stat status;

	call->is_gone = call->is_last && root < 0;
	if (!call->state.has_sought_start)
		find_start(call);

	SCOPED(close) int handle = find_file(call);

	if (handle < 0)
		return;
	call->is_untrusted = !files_is_trusted(handle, owners[0]) && !files_is_trusted(handle, owners[1]);

	SCOPED(close) int fd = call->is_untrusted ? -1 : files_open_handle(handle);

	if (fd >= 0 && fstat(fd, &status) == 0)
		read_part(call, fd, &status);
}

static void discard(struct timed_call *pointer)
{
	struct read_call *call = (struct read_call *)pointer;

	close_scoped(&call->state.handle);
	free(call->bytes);
	free(call);
}

/* A compiler maps its dump as code, so that profilers learn where it is. */
static void note_dump(struct read_call *call, const struct address_space *space)
{
	for (const struct vma *vma = space->vmas; vma < space->vmas + space->count; vma++) {
		if (vma->dso && fnmatch("jit-[0-9]*.dump", basename(vma->dso->path), 0) == 0) {
			call->dump = (struct mapped_file){ .start = vma->start,
							   .end = vma->end,
							   .inode = vma->dso->inode };
			snprintf(call->dump_path, sizeof(call->dump_path), "%s", vma->dso->path);
		}
	}
}

/* Returns the finished call, or NULL. The call borrows the handle, and keeps it if it hangs. */
static struct read_call *call_once(struct jit_file *file, struct address_spaces *spaces,
				   const struct address_space *space)
{
	struct read_call *call = calloc(1, sizeof(*call));

	if (!call)
		return NULL;
	call->call.run = run;
	call->call.discard = discard;
	call->call.places[0] = PLACE_PROCESS(file->state.pid);
	call->state = file->state;
	call->clock_offset = spaces->dso_cache.clock_offset;
	call->is_last = !space;
	if (space && file->state.kind != JIT_FILE_MAP &&
	    (file->state.kind == JIT_FILE_NONE || file->state.handle < 0))
		note_dump(call, space);
	spaces->jit_handles -= file->state.handle >= 0;
	file->state.handle = -1;
	if (!timed_calls_run(&spaces->dso_cache.calls, &call->call, READ_TIMEOUT))
		return NULL;
	file->state = call->state;
	spaces->jit_handles += file->state.handle >= 0;
	call->state.handle = -1;
	return call;
}

static void parse(struct jit_file *file, const struct read_call *call, struct jit_code *code)
{
	struct jit_part part = {
		.bytes = call->bytes,
		.size = call->size,
		.is_first = !file->state.offset,
		.is_last = call->is_gone && !call->unread,
		.written = { file->read_at, MAX(call->modified, file->read_at + 1) },
		.process_start = file->state.process_start,
		.monotonic_offset = clock_kernel_ns(call->clock_offset) - clock_ns(CLOCK_MONOTONIC),
	};

	file->state.offset += file->state.kind == JIT_FILE_DUMP ? jitdump_parse(&file->dump, &part, code)
								: perf_map_parse(&part, code);
}

static void refuse(struct jit_file *file, struct address_spaces *spaces, enum left_out row)
{
	ledger_add(spaces->dso_cache.calls.ledger, row, !file->is_refused);
	file->is_refused = true;
	file->is_given_up |= row != LEFT_OUT_UNTRUSTED_PERF_MAPS;
}

/* Returns whether more is to be read. Sets *is_current once all has been. */
static bool take_part(struct jit_file *file, struct address_spaces *spaces, const struct read_call *call,
		      struct jit_code *code, bool *is_current)
{
	if (call->is_untrusted) {
		refuse(file, spaces, LEFT_OUT_UNTRUSTED_PERF_MAPS);
		jit_code_release(code);
		file->state.mark.inode = 0;
	} else if (call->size + call->unread > file->allowance) {
		refuse(file, spaces, LEFT_OUT_STACK_TABLES_TOO_LARGE);
	} else if (call->size) {
		file->allowance -= call->size;
		parse(file, call, code);
	}
	if (code->is_full || file->dump.is_damaged)
		refuse(file, spaces, code->is_full ? LEFT_OUT_STACK_TABLES_TOO_LARGE : LEFT_OUT_JITDUMPS);
	*is_current = !call->unread;
	return call->unread && !file->is_given_up;
}

void jit_file_begin(struct jit_file *file, const struct stack_record *record,
		    const struct address_space *space)
{
	*file = (struct jit_file){
		.state = { .pid = record->local_pid,
			   .tid = record->local_tid,
			   .own_pid = record->own_pid,
			   .owners = { record->uid, record->effective_uid },
			   .process_start = space->born,
			   .handle = -1 },
		.allowance = FULL_ALLOWANCE,
	};
}

void jit_file_read(struct jit_file *file, struct address_spaces *spaces, const struct address_space *space,
		   struct jit_code *code)
{
	uint64_t now = clock_kernel_ns(spaces->dso_cache.clock_offset);
	bool is_current = false;

	file->allowance =
		MIN(file->allowance + (now - file->read_at) / NS_PER_MS * ALLOWANCE_PER_SECOND / 1000,
		    FULL_ALLOWANCE);
	for (bool has_more = !file->is_given_up; has_more;) {
		struct read_call *call = call_once(file, spaces, space);

		has_more = call && take_part(file, spaces, call, code, &is_current);
		if (call)
			discard(&call->call);
	}
	if (is_current)
		file->read_at = now;
	if (file->is_given_up)
		jit_code_release(code);
	if (file->is_given_up || spaces->jit_handles > MOST_HANDLES)
		jit_file_release(file, spaces);
}

void jit_file_release(struct jit_file *file, struct address_spaces *spaces)
{
	spaces->jit_handles -= file->state.handle >= 0;
	dso_cache_close_later(&spaces->dso_cache, &file->state.handle);
}
