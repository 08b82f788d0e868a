/* The debug information of the cache's images: what its source lines may take, and what debuginfod adds. */
#pragma once

#include "symbols/dso_cache.h"

/* Returns how much memory the lines of one more image may take. */
size_t debug_cache_room(const struct dso_cache *cache);

/* Takes an image that has just entered the cache. */
void debug_cache_add(struct dso_cache *cache, uint64_t image_key, struct elf_image *image);

/* It can free images and their pc_infos. */
void debug_cache_gc(struct dso_cache *cache);
