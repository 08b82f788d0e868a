/* The files that processes have mapped, and a bounded cache of their images. */
#pragma once

#include "symbols/debuginfod.h"
#include "symbols/proc_maps.h"

enum {
	REMEMBERED_VERSIONS = 3
};

struct dso_version {
	uint64_t image_key; /* 0 if the slot is free. */
	struct file_version file;
};

/* A dso is one file, shared by its mappings. The file can have been written over between them. */
struct dso {
	uint64_t key;
	uint64_t mapping_key; /* This key comes only from what the kernel says of the mapping. */
	uint64_t device;
	uint64_t inode;
	uint64_t generation;
	uint32_t users;
	/* It is held for a while, in case the process ends and the file goes before we need it. */
	int handle;
	uint64_t found_at;
	uint64_t ignored_until; /* A file that was no ELF file is ignored until this time. */
	struct dso_version versions[REMEMBERED_VERSIONS]; /* The oldest comes first. */
	char path[];
};

/* A zeroed struct is empty. With a secret `seed`, nobody can make a file that has another's key. */
struct dso_cache {
	struct timed_calls calls;
	struct debuginfod debuginfod;
	uint64_t seed;
	uint64_t clock_offset;
	struct map dsos;
	struct map images;
	uint64_t now;
	uint32_t held_files;
	int *closing; /* The next gc closes these handles. */
	size_t closing_count;
	size_t closing_capacity;
};

/*
 * Returns the dso with one more user, or NULL for memory that is no file. It may look for the file at once.
 */
struct dso *dso_cache_acquire(struct dso_cache *cache, const struct mapped_file *file, bool may_be_needed);

static inline void dso_drop(struct dso *dso)
{
	if (dso)
		dso->users--;
}

/* Returns the build id that the file had at that time, or "". */
const char *dso_build_id(const struct dso *dso, uint64_t time);

/*
 * Returns the dso's image, and loads it if need be by the ids, range and time in `file`. If it cannot, it
 * returns NULL and sets *retry_after. The image lasts until the next gc. *dso can change to another dso.
 */
struct elf_image *dso_cache_image(struct dso_cache *cache, struct dso **dso, struct mapped_file file,
				  uint64_t *retry_after);

/* Leaves a handle, which can be -1, to the next gc, since closing it can hang. */
void dso_cache_close_later(struct dso_cache *cache, int *handle);

/* Closes the handles and evicts the images that are due. */
void dso_cache_gc(struct dso_cache *cache, uint64_t now);

void dso_cache_release(struct dso_cache *cache);
