#include "symbols/dso_cache.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"

#define VDSO_PATH "[vdso]"
#define DELETED " (deleted)"
#define IMAGE_BUDGET (64 * MIB)
#define SITES_BUDGET (16 * MIB)
/* A handle keeps its file system busy, so none is held for long. */
#define HOLD_TIME (3 * NS_PER_S)
/* A file that has not changed for this long is looked for only once in FRESH_TIME, however often it is
 * mapped. */
#define SETTLED_AGE (10 * NS_PER_S)
#define FRESH_TIME NS_PER_S
#define RETRY_TIME (2 * NS_PER_S)
#define FIND_TIMEOUT NS_PER_S
#define LOAD_TIMEOUT (10 * NS_PER_S)

enum {
	/* Beyond this, a file is looked for only once a stack needs it. */
	MOST_HELD_FILES = 256,
	MOST_UNCLOSED_FILES = 64,
	VDSO_KEY = 1
};

char *path_without_deleted(char *path)
{
	char *end = path + strlen(path) - MIN(strlen(path), strlen(DELETED));

	if (strcmp(end, DELETED) == 0)
		*end = '\0';
	return path;
}

static uint64_t mix(uint64_t key, uint64_t value)
{
	__uint128_t product = (__uint128_t)(key ^ value) * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t mix_text(uint64_t key, const char *text)
{
	while (*text)
		key = mix(key, (unsigned char)*text++);
	return key;
}

static uint64_t image_key_of(const struct library *library, const struct file_version *version)
{
	uint64_t key = mix(library->seed, version->modified);

	for (size_t i = 0; i < ARRAY_SIZE(version->identity); i++)
		key = mix(key, version->identity[i]);
	return mix_text(key, version->build_id.text);
}

static void close_later(struct library *library, int *handle)
{
	if (*handle >= 0 &&
	    ARRAY_RESERVE(library->closing, library->closing_capacity, library->closing_count + 1))
		library->closing[library->closing_count++] = *handle;
	else
		close_scoped(handle);
	*handle = -1;
}

static void close_now(struct library *library)
{
	file_errands_close(&library->errands, MOVE(library->closing), library->closing_count);
	library->closing_count = library->closing_capacity = 0;
}

static void let_go(struct library *library, struct binary *binary)
{
	library->held_files -= binary->handle >= 0;
	close_later(library, &binary->handle);
}

/* Keeps the image that the errand loaded, if any. */
static void retire(struct library *library, struct file_errand *errand)
{
	struct image *image = errand->image;

	if (image && !map_get(&library->images, errand->image_key) &&
	    map_put(&library->images, errand->image_key, image)) {
		errand->image = NULL;
		image->last_used = library->now;
		ledger_add(library->errands.ledger, LEFT_OUT_STACK_TABLES_TOO_LARGE, image->oversized_tables);
		ledger_add(library->errands.ledger, LEFT_OUT_UNTRUSTED_DEBUG_FILES,
			   image->refused_debug_file);
	}
	close_later(library, &errand->handle);
	errand->errand.discard(&errand->errand);
	if (library->closing_count >= MOST_UNCLOSED_FILES)
		close_now(library);
}

static const struct binary_version *version_at(const struct binary *binary, uint64_t time)
{
	for (size_t i = 0; i < REMEMBERED_VERSIONS; i++) {
		const struct binary_version *version = &binary->versions[i];

		if (version->image_key && version->file.from <= time && time <= version->file.until)
			return version;
	}
	return NULL;
}

const char *binary_build_id(const struct binary *binary, uint64_t time)
{
	const struct binary_version *version = version_at(binary, time);

	return version ? version->file.build_id.text : "";
}

static void add_version(struct binary *binary, uint64_t image_key, const struct file_version *file)
{
	struct binary_version *latest = &binary->versions[REMEMBERED_VERSIONS - 1];

	if (latest->image_key == image_key) {
		latest->file.from = MIN(latest->file.from, file->from);
		latest->file.until = file->until;
		return;
	}
	memmove(binary->versions, binary->versions + 1, (REMEMBERED_VERSIONS - 1) * sizeof(*latest));
	*latest = (struct binary_version){ image_key, *file };
}

/* Returns it with one more user, or NULL. */
static struct binary *get_binary(struct library *library, uint64_t key, uint64_t mapping_key,
				 const struct mapped_file *file)
{
	struct binary *binary =
		map_get_or_add(&library->binaries, key, sizeof(*binary) + strlen(file->path) + 1);

	if (!binary)
		return NULL;
	if (!binary->path[0]) {
		*binary = (struct binary){ .key = key,
					   .mapping_key = mapping_key,
					   .device = file->device,
					   .inode = file->inode,
					   .generation = file->generation,
					   .handle = -1 };
		memcpy(binary->path, file->path, strlen(file->path) + 1);
	}
	binary->users++;
	return binary;
}

/*
 * A process can arrange its mounts so that any file looks like a likely match. So such a file is shared only
 * by the mappings that were each found to lead to it. Returns false when out of memory.
 */
static bool move_to_found(struct library *library, struct binary **binary, const struct file_errand *found)
{
	const struct mapped_file *file = &found->file;
	uint64_t key = (*binary)->mapping_key;

	if (!found->is_certain)
		key = mix(mix(key, found->device), found->inode);

	struct binary *target = get_binary(library, key, (*binary)->mapping_key, file);

	if (!target)
		return false;
	binary_drop(*binary);
	*binary = target;
	return true;
}

static void take_found(struct library *library, struct binary *binary, struct file_errand *found, bool renews)
{
	if (!found->is_elf) {
		binary->ignored_until = library->now + RETRY_TIME;
		return;
	}
	add_version(binary, image_key_of(library, &found->version), &found->version);
	if (!renews && binary->handle >= 0)
		return;
	let_go(library, binary);
	binary->handle = found->handle;
	binary->found_at = found->version.until;
	found->handle = -1;
	library->held_files++;
}

/* Finds out what the file holds now and since when. Going by `handle` does not prolong its hold. */
static void look_for(struct library *library, struct binary **binary, const struct mapped_file *file,
		     int handle)
{
	struct file_errand *errand = file_errand_find(file, handle, library->clock_offset);

	if (!errand || !errands_run(&library->errands, &errand->errand, FIND_TIMEOUT))
		return;
	if (errand->handle >= 0 && move_to_found(library, binary, errand))
		take_found(library, *binary, errand, handle < 0);
	retire(library, errand);
}

/* The handle will show, once a stack needs it, whether the file was the same at `time`. */
static bool can_wait(const struct binary *binary, uint64_t time)
{
	return binary->handle >= 0 && time < binary->found_at + FRESH_TIME &&
	       (version_at(binary, time) ||
		binary->versions[REMEMBERED_VERSIONS - 1].file.from + SETTLED_AGE < binary->found_at);
}

struct binary *library_acquire(struct library *library, const struct mapped_file *file, bool may_be_needed)
{
	bool is_file = file->path[0] == '/' && file->path[1] != '/';

	if (!is_file && strcmp(file->path, VDSO_PATH) != 0)
		return NULL;

	uint64_t key = mix_text(mix(mix(mix(library->seed, file->device), file->inode), file->generation),
				file->path);
	struct binary *binary = get_binary(library, key, key, file);

	if (binary && is_file && may_be_needed && library->now >= binary->ignored_until &&
	    !can_wait(binary, file->time) && (binary->handle >= 0 || library->held_files < MOST_HELD_FILES))
		look_for(library, &binary, file, -1);
	return binary;
}

static struct image *cached_image(const struct library *library, const struct binary *binary, uint64_t time)
{
	const struct binary_version *version = version_at(binary, time);

	if (binary->path[0] != '/')
		return map_get(&library->images, VDSO_KEY);
	return version ? map_get(&library->images, version->image_key) : NULL;
}

static void load_image(struct library *library, struct binary **slot, const struct mapped_file *file)
{
	const struct binary *binary = *slot;

	if (binary->path[0] != '/') {
		struct image *image = image_load_vdso();

		if (image && !map_put(&library->images, VDSO_KEY, image))
			image_free(image);
		return;
	}
	if (binary->handle < 0 || !version_at(binary, file->time))
		look_for(library, slot, file, binary->handle);
	binary = *slot;

	const struct binary_version *version = version_at(binary, file->time);

	if (!version || binary->handle < 0 || cached_image(library, binary, file->time))
		return;

	struct file_errand *errand =
		file_errand_load(file, binary->handle, &version->file, version->image_key);

	if (errand && errands_run(&library->errands, &errand->errand, LOAD_TIMEOUT))
		retire(library, errand);
}

struct image *library_image(struct library *library, struct binary **binary, struct mapped_file file,
			    uint64_t *retry_after)
{
	struct image *image = cached_image(library, *binary, file.time);

	if (!image && library->now >= MAX(*retry_after, (*binary)->ignored_until)) {
		file.device = (*binary)->device;
		file.inode = (*binary)->inode;
		file.generation = (*binary)->generation;
		file.path = (*binary)->path;
		load_image(library, binary, &file);
		image = cached_image(library, *binary, file.time);
		if (!image)
			*retry_after = library->now + RETRY_TIME;
		if (library->held_files > MOST_HELD_FILES)
			let_go(library, *binary);
	}
	if (image)
		image->last_used = library->now;
	return image;
}

/* Returns whether it evicted one. Those in use this very round stay, whatever they take. */
static bool evict_if_over_budget(struct library *library)
{
	const struct map_slot *oldest = NULL;
	size_t memory = 0;

	for (size_t i = 0; i < library->images.capacity; i++) {
		const struct map_slot *slot = &library->images.slots[i];
		struct image *image = slot->value;

		if (!image)
			continue;
		if (image->sites_memory > SITES_BUDGET)
			image_forget_sites(image);
		memory += image_memory(image);
		if (!oldest || image->last_used < ((const struct image *)oldest->value)->last_used)
			oldest = slot;
	}
	if (!oldest || memory <= IMAGE_BUDGET ||
	    ((const struct image *)oldest->value)->last_used >= library->now)
		return false;
	image_free(oldest->value);
	map_remove(&library->images, oldest->key);
	return true;
}

void library_upkeep(struct library *library, uint64_t now)
{
	/* Only the stacks up to the last upkeep have been unwound, so holds are measured against that. */
	uint64_t done_until = library->now;
	struct binary *binary;

	while (evict_if_over_budget(library))
		continue;
	library->now = now;
	for (struct errand *late; (late = errands_take_late(&library->errands));) {
		if (file_errand_from(late))
			retire(library, file_errand_from(late));
		else
			late->discard(late);
	}
	/* A removal can move an entry past the cursor. The next upkeep gets it. */
	for (size_t cursor = 0; (binary = map_next(&library->binaries, &cursor));) {
		if (binary->handle >= 0 && binary->found_at + HOLD_TIME > done_until)
			continue;
		let_go(library, binary);
		if (!binary->users) {
			map_remove(&library->binaries, binary->key);
			free(binary);
		}
	}
	close_now(library);
}

void library_release(struct library *library)
{
	struct binary *binary;

	MAP_FOR_EACH(&library->binaries, binary)
		let_go(library, binary);
	/* The ledger may have gone, and the handles need a thread however late it is. */
	library->errands.ledger = NULL;
	library->errands.deadline = 0;
	close_now(library);
	errands_release(&library->errands);
	map_release(&library->binaries, free);
	map_release(&library->images, image_free);
}
