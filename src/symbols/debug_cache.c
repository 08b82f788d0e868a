#include "symbols/debug_cache.h"

#include "base/clock.h"

/* A file that does not fit goes without lines. Evicting others for it would have them all loaded over and
 * over. */
#define SECTIONS_BUDGET (40 * MIB)
#define LINES_BUDGET (48 * MIB)
/* An image with lines that no stack has needed for this long makes room for others. */
#define IDLE_TIME (60 * NS_PER_S)

static size_t lines_memory(const struct dso_cache *cache)
{
	const struct elf_image *image;
	size_t memory = 0;

	MAP_FOR_EACH(&cache->images, image)
		memory += source_lines_memory(image->lines);
	return memory;
}

size_t debug_cache_room(const struct dso_cache *cache)
{
	const struct elf_image *image;
	size_t room = SECTIONS_BUDGET;

	MAP_FOR_EACH(&cache->images, image)
		room -= MIN(source_lines_loaded_size(image->lines), room);
	return room;
}

static void count_lacking_lines(const struct dso_cache *cache, struct elf_image *image)
{
	ledger_add(cache->calls.ledger, LEFT_OUT_SOURCE_LINES,
		   image->lacks_lines && !image->lines_are_in_ledger);
	image->lines_are_in_ledger = image->lacks_lines;
}

/* Other files can have taken the room while this one was loading. */
static void fit_lines(const struct dso_cache *cache, struct elf_image *image)
{
	struct source_lines *lines = MOVE(image->lines);

	if (source_lines_loaded_size(lines) <= debug_cache_room(cache)) {
		image->lines = lines;
	} else {
		source_lines_free(lines);
		image->lacks_lines = true;
	}
	count_lacking_lines(cache, image);
}

static void take_answer(const struct dso_cache *cache, struct debuginfod_answer answer)
{
	struct elf_image *image = map_get(&cache->images, answer.image_key);

	if (image && answer.image) {
		elf_image_take_debug_parts(image, answer.image);
		fit_lines(cache, image);
	}
	elf_image_free(answer.image);
}

static bool is_to_be_asked_for(const struct elf_image *image)
{
	return !image->was_asked_for && !image->bytes && *image->build_id.text &&
	       elf_image_lacks_debug_file(image) && debuginfod_is_configured();
}

/* Returns whether the servers have answered already. */
static bool ask(struct dso_cache *cache, uint64_t image_key, struct elf_image *image)
{
	struct debuginfod_answer answer;

	image->was_asked_for = debuginfod_can_ask(&cache->debuginfod);
	if (!image->was_asked_for ||
	    !debuginfod_ask(&cache->debuginfod, image_key, image->build_id, debug_cache_room(cache), &answer))
		return false;
	take_answer(cache, answer);
	return !answer.failed;
}

void debug_cache_add(struct dso_cache *cache, uint64_t image_key, struct elf_image *image)
{
	fit_lines(cache, image);
	if (is_to_be_asked_for(image) && !ask(cache, image_key, image))
		ledger_add(cache->calls.ledger, LEFT_OUT_LATE_DEBUG_FILES, 1);
}

void debug_cache_gc(struct dso_cache *cache)
{
	bool is_over_budget = lines_memory(cache) > LINES_BUDGET,
	     is_crowded = debug_cache_room(cache) < SECTIONS_BUDGET / 2;
	struct debuginfod_answer answer;
	const struct map_slot *slot;

	while (debuginfod_take_late(&cache->debuginfod, &answer))
		take_answer(cache, answer);
	/* A removal can move an entry past the cursor. The next gc gets it. */
	for (size_t cursor = 0; (slot = map_next_slot(&cache->images, &cursor));) {
		struct elf_image *image = slot->value;

		count_lacking_lines(cache, image);
		if (is_over_budget)
			source_lines_forget(image->lines);
		if (is_crowded && image->lines && image->last_used + IDLE_TIME < cache->now) {
			map_remove(&cache->images, slot->key);
			elf_image_free(image);
		} else if (is_to_be_asked_for(image)) {
			ask(cache, slot->key, image);
		}
	}
}
