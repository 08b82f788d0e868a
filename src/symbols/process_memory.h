/*
 * Reads the memory of the process whose stack is being walked, which therefore matches the task filter. A
 * read can hang on a page or a lock, so a thread makes it, and is abandoned if it does.
 */
#pragma once

#include "symbols/timed_call.h"

struct walk;

/* A zeroed struct is empty. */
struct process_memory {
	/* If this is set, it stands in for every process. It returns whether it had all of the bytes. */
	bool (*fake)(void *context, uint64_t address, void *bytes, size_t size);
	void *fake_context;
	struct memory_reader *reader;
	struct cached_page *pages;
};

enum {
	MEMORY_RANGES_AT_ONCE = 1024,
	MEMORY_BYTES_AT_ONCE = 256 * 1024
};

struct memory_range {
	uint64_t address;
	void *bytes;
	size_t size;
	bool is_read;
};

/*
 * Returns whether all of the bytes were read; if not, they are zeroed. They are as they were at some moment
 * after the stack was taken. Small reads share cached pages, and a miss costs two context switches.
 */
bool process_memory_read(struct walk *walk, uint64_t address, void *bytes, size_t size);

/*
 * Reads many ranges for the price of one miss, past the cache, and returns whether all were read. Those
 * beyond the two limits above are not.
 */
bool process_memory_read_ranges(struct walk *walk, struct memory_range *ranges, size_t count);

/* Returns 0 for what cannot be read. */
uint64_t process_memory_u64(struct walk *walk, uint64_t address);

/* Returns false unless the text and its NUL fit in `size` bytes. */
bool process_memory_read_text(struct walk *walk, uint64_t address, char *text, size_t size);

/* Drops the cached pages, for when the process is known to have changed. */
void process_memory_forget(struct process_memory *memory);

void process_memory_release(struct process_memory *memory);
