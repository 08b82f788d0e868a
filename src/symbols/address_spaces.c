#include "symbols/address_spaces.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"

/* A main thread can exit a little before the last samples of its process. */
#define EXIT_DELAY (200 * NS_PER_MS)
#define MAPS_RETRY_TIME (200 * NS_PER_MS)
/* A mapping this new is never pruned: stacks that are still to come may be from before its unmapping. */
#define RECENT_TIME NS_PER_S

enum {
	FEWEST_TO_PRUNE = 8192,
	/* A process whose main thread has ended seems gone too, but it can go on mapping. */
	MOST_KEPT_WHEN_GONE = 8 * FEWEST_TO_PRUNE,
	RECENT_CHANGES = 512
};

static void drop_vmas(struct address_space *space)
{
	for (size_t i = 0; i < space->count; i++)
		dso_drop(space->vmas[i].dso);
	free(space->vmas);
}

static void clear(struct address_space *space)
{
	drop_vmas(space);
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (space->runtimes[i])
			space->runtimes[i]->free(space->runtimes[i]);
	*space = (struct address_space){ .born = space->born, .parent = space->parent };
}

static void free_space(void *space)
{
	clear(space);
	free(space);
}

/* Returns the index of the first mapping that ends after the address. */
static size_t index_of(const struct address_space *space, uint64_t address)
{
	return PARTITION_POINT(i, space->count, space->vmas[i].end <= address);
}

struct vma *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t index = index_of(space, address);

	return index < space->count && space->vmas[index].start <= address ? &space->vmas[index] : NULL;
}

static struct vma share(struct vma vma)
{
	if (vma.dso)
		vma.dso->users++;
	return vma;
}

/* Takes over the mapping, which replaces whatever it overlaps. A hole only removes what it overlaps. */
static void put_vma(struct address_space *space, struct vma vma, bool is_hole)
{
	size_t first = index_of(space, vma.start), end = first, count = 0;
	struct vma parts[3];

	if (vma.start >= vma.end) {
		dso_drop(vma.dso);
		return;
	}
	/*
	 * Without memory the space is emptied, since an older mapping at this address would give wrong names.
	 */
	if (!ARRAY_RESERVE(space->vmas, space->capacity, space->count + 2)) {
		dso_drop(vma.dso);
		clear(space);
		return;
	}
	while (end < space->count && space->vmas[end].start < vma.end)
		end++;
	if (first < end && space->vmas[first].start < vma.start) {
		parts[count] = share(space->vmas[first]);
		parts[count++].end = vma.start;
	}
	if (!is_hole)
		parts[count++] = vma;
	if (first < end && space->vmas[end - 1].end > vma.end) {
		parts[count] = share(space->vmas[end - 1]);
		parts[count].offset += vma.end - parts[count].start;
		parts[count++].start = vma.end;
	}
	for (size_t i = first; i < end; i++)
		dso_drop(space->vmas[i].dso);
	memmove(space->vmas + first + count, space->vmas + end, (space->count - end) * sizeof(vma));
	memcpy(space->vmas + first, parts, count * sizeof(vma));
	space->count += first + count - end;
}

static void copy_space(struct address_space *to, const struct address_space *from)
{
	if (!from || from == to || !ARRAY_RESERVE(to->vmas, to->capacity, from->count))
		return;
	for (; to->count < from->count; to->count++)
		to->vmas[to->count] = share(from->vmas[to->count]);
	to->is_whole = from->is_whole;
	to->pruned_count = from->pruned_count;
}

struct listing {
	struct dso_cache *cache;
	struct address_space *space;
	uint64_t time;
};

static void add_listed(void *context, const struct mapped_file *file, bool is_moved)
{
	const struct listing *listing = context;

	put_vma(listing->space,
		(struct vma){ file->start, file->end, file->offset,
			      dso_cache_acquire(listing->cache, file, false), .time = listing->time,
			      .is_moved = is_moved },
		false);
}

/* Fills an empty space with what the process has mapped now. */
static enum text_result read_maps(struct address_spaces *spaces, int32_t pid, int32_t tid,
				  struct address_space *listed)
{
	SCOPED(free) char *text = NULL;
	enum text_result result = file_calls_read_maps(&spaces->dso_cache.calls, pid, pid, &text);

	/* The thread may have ended by now, so it is asked only if the main one has. */
	if (result == TEXT_ABSENT && tid != pid)
		result = file_calls_read_maps(&spaces->dso_cache.calls, pid, tid, &text);

	uint64_t now = clock_kernel_ns(spaces->dso_cache.clock_offset);

	listed->is_whole = result == TEXT_READ;
	proc_maps_list_code(text, add_listed, &(struct listing){ &spaces->dso_cache, listed, now });
	return result;
}

/* The kernel reports no unmapping, so mappings pile up in a process that keeps mapping new code. */
static void prune(struct address_spaces *spaces, struct address_space *space, const struct change *change)
{
	struct address_space listed = { 0 };
	size_t kept = 0;
	enum text_result result = change->matches_filter
					  ? read_maps(spaces, change->pid, change->pid, &listed)
					  : TEXT_NO_ANSWER;

	/* If the process has gone, nothing else can name its last stacks. Its exit soon frees the space. */
	if (result == TEXT_ABSENT && space->count < MOST_KEPT_WHEN_GONE) {
		space->pruned_count = space->count;
		return;
	}
	if (result != TEXT_READ) {
		/* The process's maps are read again if a stack ever needs them. */
		clear(space);
		return;
	}
	for (size_t i = 0; i < space->count; i++) {
		struct vma vma = space->vmas[i];
		size_t next = index_of(&listed, vma.start);

		if (vma.time + RECENT_TIME > change->time ||
		    (next < listed.count && listed.vmas[next].start < vma.end))
			space->vmas[kept++] = vma;
		else
			dso_drop(vma.dso);
	}
	space->count = space->pruned_count = kept;
	clear(&listed);
}

/* Fresh code in the place of a file's is a copy of it, unless the file has been unmapped. Only the maps tell.
 */
static struct vma recognize_moved_text(struct address_spaces *spaces, const struct address_space *space,
				       const struct change *change)
{
	struct vma vma = change->vma;
	const struct vma *old = address_space_find(space, vma.start);
	struct address_space listed = { 0 };

	if (!change->matches_filter || !old || !old->dso ||
	    (vma.dso && !proc_maps_is_fresh_memory(vma.dso->path)))
		return vma;
	read_maps(spaces, change->pid, change->pid, &listed);

	const struct vma *now = address_space_find(&listed, vma.start);

	if (now && now->is_moved && now->end >= vma.end && now->dso && now->dso->inode == old->dso->inode) {
		dso_drop(vma.dso);
		vma = share((struct vma){ vma.start, vma.end, now->offset + (vma.start - now->start),
					  old->dso, .time = old->time, .is_moved = true });
	}
	clear(&listed);
	return vma;
}

static void apply(struct address_spaces *spaces, const struct change *change)
{
	uint32_t pid = (uint32_t)change->pid;
	struct address_space *space;

	if (change->kind == CHANGE_LOSS) {
		address_spaces_forget(spaces);
	} else if (change->kind == CHANGE_EXIT) {
		space = map_get(&spaces->by_pid, pid);
		if (space && space->born + EXIT_DELAY <= change->time) {
			map_remove(&spaces->by_pid, pid);
			free_space(space);
		}
	} else if (!(space = map_get_or_add(&spaces->by_pid, pid, sizeof(*space)))) {
		dso_drop(change->vma.dso);
	} else if (change->kind == CHANGE_MAP) {
		if (space->count >= MAX(FEWEST_TO_PRUNE, 2 * space->pruned_count))
			prune(spaces, space, change);
		put_vma(space, recognize_moved_text(spaces, space, change), false);
	} else {
		clear(space);
		space->born = change->time;
		space->is_whole = change->kind == CHANGE_EXEC;
		if (change->kind == CHANGE_FORK) {
			space->parent = change->parent;
			copy_space(space, map_get(&spaces->by_pid, (uint32_t)change->parent));
		}
	}
}

void address_spaces_note(struct address_spaces *spaces, struct change change)
{
	size_t count = spaces->change_count;

	if (!ARRAY_RESERVE(spaces->changes, spaces->change_capacity, count + 1)) {
		ledger_add(spaces->dso_cache.calls.ledger, LEFT_OUT_MAPPING_REPORTS, 1);
		dso_drop(change.vma.dso);
		return;
	}
	change.time += change.kind == CHANGE_EXIT ? EXIT_DELAY : 0;
	change.number = spaces->noted++;
	spaces->is_unsorted |= count > spaces->first_change && spaces->changes[count - 1].time > change.time;
	spaces->changes[spaces->change_count++] = change;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->number, b->number);
}

void address_spaces_advance(struct address_spaces *spaces, uint64_t time)
{
	if (spaces->is_unsorted)
		qsort(spaces->changes + spaces->first_change, spaces->change_count - spaces->first_change,
		      sizeof(struct change), compare_changes);
	spaces->is_unsorted = false;
	while (spaces->first_change < spaces->change_count &&
	       spaces->changes[spaces->first_change].time <= time)
		apply(spaces, &spaces->changes[spaces->first_change++]);
	if (spaces->first_change <= spaces->change_count / 2)
		return;
	spaces->change_count -= spaces->first_change;
	memmove(spaces->changes, spaces->changes + spaces->first_change,
		spaces->change_count * sizeof(struct change));
	spaces->first_change = 0;
}

int32_t address_spaces_parent(const struct address_spaces *spaces, int32_t pid)
{
	size_t oldest =
		MAX(spaces->first_change, spaces->change_count - MIN(spaces->change_count, RECENT_CHANGES));

	for (size_t i = spaces->change_count; i-- > oldest;)
		if (spaces->changes[i].kind == CHANGE_FORK && spaces->changes[i].pid == pid)
			return spaces->changes[i].parent;

	const struct address_space *space = map_get(&spaces->by_pid, (uint32_t)pid);

	return space ? space->parent : 0;
}

/* The maps are newer than the stacks to come, so what has been mapped since must not show yet. */
static void hide_later_changes(struct address_spaces *spaces, struct address_space *listed, int32_t pid)
{
	if (spaces->note_changes)
		spaces->note_changes(spaces->context, spaces);
	for (size_t i = spaces->first_change; i < spaces->change_count; i++) {
		const struct change *change = &spaces->changes[i];

		if (change->pid != pid)
			continue;
		if (change->kind == CHANGE_MAP)
			put_vma(listed, (struct vma){ .start = change->vma.start, .end = change->vma.end },
				true);
		else if (change->kind != CHANGE_EXIT)
			clear(listed);
	}
}

struct address_space *address_spaces_get(struct address_spaces *spaces, int32_t pid, int32_t tid)
{
	struct address_space *space = map_get(&spaces->by_pid, (uint32_t)pid), listed = { 0 };

	if (!pid || (space && (space->is_whole || spaces->dso_cache.now < space->maps_retry_after)))
		return space;

	enum text_result result = read_maps(spaces, pid, tid, &listed);

	/* A process that has gone gets no space, since nothing would ever remove it. */
	if (!space && result != TEXT_ABSENT)
		space = map_get_or_add(&spaces->by_pid, (uint32_t)pid, sizeof(*space));
	if (result == TEXT_READ)
		hide_later_changes(spaces, &listed, pid);
	if (space && listed.is_whole) {
		for (size_t i = 0; i < space->count; i++)
			put_vma(&listed, share(space->vmas[i]), false);
		drop_vmas(space);
		space->vmas = MOVE(listed.vmas);
		space->count = space->pruned_count = listed.count;
		space->capacity = listed.capacity;
		space->is_whole = listed.is_whole;
		return space;
	}
	clear(&listed);
	if (space) {
		ledger_add(spaces->dso_cache.calls.ledger, LEFT_OUT_STACK_TABLES_TOO_LARGE,
			   result == TEXT_TOO_LARGE);
		space->maps_retry_after =
			result == TEXT_TOO_LARGE ? UINT64_MAX : spaces->dso_cache.now + MAPS_RETRY_TIME;
	}
	return space;
}

void address_spaces_forget(struct address_spaces *spaces)
{
	map_release(&spaces->by_pid, free_space);
}

void address_spaces_release(struct address_spaces *spaces)
{
	address_spaces_forget(spaces);
	while (spaces->late_name_count)
		free(spaces->late_names[--spaces->late_name_count]);
	free(spaces->late_names);
	free(spaces->changes);
	process_memory_release(&spaces->memory);
	dso_cache_release(&spaces->dso_cache);
}
