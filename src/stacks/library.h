/* The files that processes have mapped, and a bounded cache of their images by build id. */
#pragma once

#include "stacks/image.h"

/* What the kernel says of a mapping. Ids are those of our pid namespace. */
struct mapped_file {
	int32_t tid;
	int32_t parent; /* Its process, or the parent of that; 0 if unknown. It stands in once `tid` has gone.
			 */
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device; /* With the inode, only where the kernel gives no build id. */
	uint64_t inode;
	uint64_t wall_time; /* When it was mapped; 0 for a mapping that was found in /proc. */
	struct build_id build_id;
	const char *path;
};

/* Cuts off what the kernel adds to the path of a file that has been removed. */
char *path_without_deleted(char *path);

/* One version of one file, shared by its mappings. */
struct binary {
	uint64_t key;
	uint64_t image_key; /* 0 until known. */
	uint64_t inode;
	uint32_t users;
	int fd; /* Held for a while, in case the process ends and the file goes before we need it. */
	uint64_t held_until;
	uint64_t retry_after;
	struct build_id build_id;
	char path[];
};

/* A zeroed struct is empty. */
struct library {
	struct map binaries;
	struct map images;
	uint64_t now;
	uint32_t held_files;
	uint32_t abandoned_errands;
};

/* Returns the binary with one more user, or NULL for memory that is no file. May open it at once. */
struct binary *library_acquire(struct library *library, const struct mapped_file *file, bool may_be_needed);

static inline void binary_drop(struct binary *binary)
{
	if (binary)
		binary->users--;
}

/* Loads it if need be, by the ids and range in `file`. Returns NULL if it cannot. Lasts until the next
 * upkeep. */
struct image *library_image(struct library *library, struct binary *binary, struct mapped_file file);

/* Returns a file of the thread's root, for the caller to free, unless it has that size still; else NULL. */
char *library_read_text(struct library *library, int32_t tid, bool shares_our_root, const char *path,
			size_t *size);

/* Closes and evicts what is due. */
void library_upkeep(struct library *library, uint64_t now);

void library_release(struct library *library);
