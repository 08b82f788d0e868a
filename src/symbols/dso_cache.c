#include "symbols/dso_cache.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "symbols/debug_cache.h"

#define VDSO_PATH "[vdso]"
#define ELF_IMAGE_BUDGET (64 * MIB)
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
	/* Beyond this many handles, a file is looked for only once a stack needs it. */
	MOST_HELD_FILES = 256,
	MOST_UNCLOSED_FILES = 64,
	VDSO_KEY = 1
};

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

static uint64_t image_key_of(const struct dso_cache *cache, const struct file_version *version)
{
	uint64_t key = mix(cache->seed, version->modified);

	for (size_t i = 0; i < ARRAY_SIZE(version->identity); i++)
		key = mix(key, version->identity[i]);
	return mix_text(key, version->build_id.text);
}

void dso_cache_close_later(struct dso_cache *cache, int *handle)
{
	if (*handle >= 0 && ARRAY_RESERVE(cache->closing, cache->closing_capacity, cache->closing_count + 1))
		cache->closing[cache->closing_count++] = *handle;
	else
		close_scoped(handle);
	*handle = -1;
}

static void close_now(struct dso_cache *cache)
{
	file_calls_close(&cache->calls, MOVE(cache->closing), cache->closing_count);
	cache->closing_count = cache->closing_capacity = 0;
}

static void let_go(struct dso_cache *cache, struct dso *dso)
{
	cache->held_files -= dso->handle >= 0;
	dso_cache_close_later(cache, &dso->handle);
}

/* Disposes of a finished call, and keeps the image that it loaded, if any. */
static void retire(struct dso_cache *cache, struct file_call *call)
{
	struct elf_image *image = call->image;

	if (image && !map_get(&cache->images, call->image_key) &&
	    map_put(&cache->images, call->image_key, image)) {
		call->image = NULL;
		image->last_used = cache->now;
		ledger_add(cache->calls.ledger, LEFT_OUT_STACK_TABLES_TOO_LARGE, image->oversized_tables);
		ledger_add(cache->calls.ledger, LEFT_OUT_UNTRUSTED_DEBUG_FILES, image->refused_debug_file);
		debug_cache_add(cache, call->image_key, image);
	}
	dso_cache_close_later(cache, &call->handle);
	call->call.discard(&call->call);
	if (cache->closing_count >= MOST_UNCLOSED_FILES)
		close_now(cache);
}

static const struct dso_version *version_at(const struct dso *dso, uint64_t time)
{
	for (size_t i = 0; i < REMEMBERED_VERSIONS; i++) {
		const struct dso_version *version = &dso->versions[i];

		if (version->image_key && version->file.from <= time && time <= version->file.until)
			return version;
	}
	return NULL;
}

const char *dso_build_id(const struct dso *dso, uint64_t time)
{
	const struct dso_version *version = version_at(dso, time);

	return version ? version->file.build_id.text : "";
}

static void add_version(struct dso *dso, uint64_t image_key, const struct file_version *file)
{
	struct dso_version *latest = &dso->versions[REMEMBERED_VERSIONS - 1];

	if (latest->image_key == image_key) {
		latest->file.from = MIN(latest->file.from, file->from);
		latest->file.until = file->until;
		return;
	}
	memmove(dso->versions, dso->versions + 1, (REMEMBERED_VERSIONS - 1) * sizeof(*latest));
	*latest = (struct dso_version){ image_key, *file };
}

/* Returns the dso with one more user, or NULL. */
static struct dso *get_dso(struct dso_cache *cache, uint64_t key, uint64_t mapping_key,
			   const struct mapped_file *file)
{
	struct dso *dso = map_get_or_add(&cache->dsos, key, sizeof(*dso) + strlen(file->path) + 1);

	if (!dso)
		return NULL;
	if (!dso->path[0]) {
		*dso = (struct dso){ .key = key,
				     .mapping_key = mapping_key,
				     .device = file->device,
				     .inode = file->inode,
				     .generation = file->generation,
				     .handle = -1 };
		memcpy(dso->path, file->path, strlen(file->path) + 1);
	}
	dso->users++;
	return dso;
}

/*
 * A process can arrange its mounts so that any file looks like a likely match. So such a file is shared only
 * by the mappings that were each found to lead to it. Returns false when out of memory.
 */
static bool move_to_found(struct dso_cache *cache, struct dso **dso, const struct file_call *found)
{
	const struct mapped_file *file = &found->file;
	uint64_t key = (*dso)->mapping_key;

	if (!found->is_certain)
		key = mix(mix(key, found->device), found->inode);

	struct dso *target = get_dso(cache, key, (*dso)->mapping_key, file);

	if (!target)
		return false;
	dso_drop(*dso);
	*dso = target;
	return true;
}

static void take_found(struct dso_cache *cache, struct dso *dso, struct file_call *found, bool renews)
{
	if (!found->is_elf) {
		dso->ignored_until = cache->now + RETRY_TIME;
		return;
	}
	add_version(dso, image_key_of(cache, &found->version), &found->version);
	if (!renews && dso->handle >= 0)
		return;
	let_go(cache, dso);
	dso->handle = found->handle;
	dso->found_at = found->version.until;
	found->handle = -1;
	cache->held_files++;
}

/* Finds out what the file holds now and since when. Going by `handle` does not prolong its hold. */
static void look_for(struct dso_cache *cache, struct dso **dso, const struct mapped_file *file, int handle)
{
	struct file_call *call = file_call_find(file, handle, cache->clock_offset);

	if (!call || !timed_calls_run(&cache->calls, &call->call, FIND_TIMEOUT))
		return;
	if (call->handle >= 0 && move_to_found(cache, dso, call))
		take_found(cache, *dso, call, handle < 0);
	retire(cache, call);
}

/*
 * Returns whether the lookup can wait until a stack needs the file. The handle will then show whether the
 * file was the same at `time`.
 */
static bool can_wait(const struct dso *dso, uint64_t time)
{
	return dso->handle >= 0 && time < dso->found_at + FRESH_TIME &&
	       (version_at(dso, time) ||
		dso->versions[REMEMBERED_VERSIONS - 1].file.from + SETTLED_AGE < dso->found_at);
}

struct dso *dso_cache_acquire(struct dso_cache *cache, const struct mapped_file *file, bool may_be_needed)
{
	bool is_file = file->path[0] == '/' && file->path[1] != '/';

	if (!is_file && strcmp(file->path, VDSO_PATH) != 0)
		return NULL;

	uint64_t key =
		mix_text(mix(mix(mix(cache->seed, file->device), file->inode), file->generation), file->path);
	struct dso *dso = get_dso(cache, key, key, file);

	if (dso && is_file && may_be_needed && cache->now >= dso->ignored_until &&
	    !can_wait(dso, file->time) && (dso->handle >= 0 || cache->held_files < MOST_HELD_FILES))
		look_for(cache, &dso, file, -1);
	return dso;
}

static struct elf_image *cached_image(const struct dso_cache *cache, const struct dso *dso, uint64_t time)
{
	const struct dso_version *version = version_at(dso, time);

	if (dso->path[0] != '/')
		return map_get(&cache->images, VDSO_KEY);
	return version ? map_get(&cache->images, version->image_key) : NULL;
}

static void load_image(struct dso_cache *cache, struct dso **slot, const struct mapped_file *file)
{
	const struct dso *dso = *slot;

	if (dso->path[0] != '/') {
		struct elf_image *image = elf_image_load_vdso();

		if (image && !map_put(&cache->images, VDSO_KEY, image))
			elf_image_free(image);
		return;
	}
	if (dso->handle < 0 || !version_at(dso, file->time))
		look_for(cache, slot, file, dso->handle);
	dso = *slot;

	const struct dso_version *version = version_at(dso, file->time);

	if (!version || dso->handle < 0 || cached_image(cache, dso, file->time))
		return;

	struct file_call *call = file_call_load(file, dso->handle, &version->file, version->image_key);

	if (call)
		call->room = debug_cache_room(cache);
	if (call && timed_calls_run(&cache->calls, &call->call, LOAD_TIMEOUT))
		retire(cache, call);
}

struct elf_image *dso_cache_image(struct dso_cache *cache, struct dso **dso, struct mapped_file file,
				  uint64_t *retry_after)
{
	struct elf_image *image = cached_image(cache, *dso, file.time);

	if (!image && cache->now >= MAX(*retry_after, (*dso)->ignored_until)) {
		file.device = (*dso)->device;
		file.inode = (*dso)->inode;
		file.generation = (*dso)->generation;
		file.path = (*dso)->path;
		load_image(cache, dso, &file);
		image = cached_image(cache, *dso, file.time);
		if (!image)
			*retry_after = cache->now + RETRY_TIME;
		if (cache->held_files > MOST_HELD_FILES)
			let_go(cache, *dso);
	}
	if (image)
		image->last_used = cache->now;
	return image;
}

/* Returns whether it evicted an image. Those in use in this very round stay, whatever their size. */
static bool evict_if_over_budget(struct dso_cache *cache)
{
	const struct map_slot *oldest = NULL;
	size_t memory = 0;

	for (size_t i = 0; i < cache->images.capacity; i++) {
		const struct map_slot *slot = &cache->images.slots[i];
		struct elf_image *image = slot->value;

		if (!image)
			continue;
		if (elf_image_pc_infos_memory(image) > PC_INFOS_BUDGET)
			elf_image_forget_pc_infos(image);
		memory += elf_image_memory(image);
		if (!oldest || image->last_used < ((const struct elf_image *)oldest->value)->last_used)
			oldest = slot;
	}
	if (!oldest || memory <= ELF_IMAGE_BUDGET ||
	    ((const struct elf_image *)oldest->value)->last_used >= cache->now)
		return false;
	elf_image_free(oldest->value);
	map_remove(&cache->images, oldest->key);
	return true;
}

void dso_cache_gc(struct dso_cache *cache, uint64_t now)
{
	/* Only the stacks up to the last gc have been unwound, so holds are measured against its time. */
	uint64_t done_until = cache->now;
	struct dso *dso;

	while (evict_if_over_budget(cache))
		continue;
	cache->now = now;
	debug_cache_gc(cache);
	for (struct timed_call *late; (late = timed_calls_take_late(&cache->calls));) {
		if (file_call_from(late))
			retire(cache, file_call_from(late));
		else
			late->discard(late);
	}
	/* A removal can move an entry past the cursor. The next gc gets it. */
	for (size_t cursor = 0; (dso = map_next(&cache->dsos, &cursor));) {
		if (dso->handle >= 0 && dso->found_at + HOLD_TIME > done_until)
			continue;
		let_go(cache, dso);
		if (!dso->users) {
			map_remove(&cache->dsos, dso->key);
			free(dso);
		}
	}
	close_now(cache);
}

void dso_cache_release(struct dso_cache *cache)
{
	struct dso *dso;

	MAP_FOR_EACH(&cache->dsos, dso)
		let_go(cache, dso);
	/* The ledger may have gone, and the handles need a thread however late it is. */
	cache->calls.ledger = NULL;
	cache->calls.deadline = 0;
	close_now(cache);
	timed_calls_release(&cache->calls);
	debuginfod_release(&cache->debuginfod);
	map_release(&cache->dsos, free);
	map_release(&cache->images, elf_image_free);
}
