/* The source line and the inlined functions at an address, from DWARF. A unit is parsed when it is first
 * needed. */
#pragma once

#include "base/string_pool.h"
#include "symbols/elf_file.h"

enum {
	MOST_INLINED = 48
};

/* Its texts are in the pool that source_lines_find() was given. */
struct source_frame {
	const char *name;   /* NULL for the function that the others are inlined into. */
	const char *source; /* NULL if unknown. */
	uint32_t line;
};

struct debug_sections {
	Elf *elf; /* NULL for none. */
	int fd;
};

/* Returns NULL if the file cannot be read within `room` bytes. Neither file is kept. */
struct source_lines *source_lines_load(struct debug_sections file, struct debug_sections supplement,
				       size_t room);

/* Returns how many frames it gave, innermost first: none if the address has no line. */
size_t source_lines_find(struct source_lines *lines, uint64_t address, struct string_pool *texts,
			 struct source_frame frames[MOST_INLINED + 1]);

/* Returns whether a lookup has ever run out of time or memory. */
bool source_lines_fell_short(const struct source_lines *lines);

/* Drops what has been parsed. It and those below accept NULL. */
void source_lines_forget(struct source_lines *lines);

/* The first leaves out what has been parsed. */
size_t source_lines_loaded_size(const struct source_lines *lines);
size_t source_lines_memory(const struct source_lines *lines);
void source_lines_free(struct source_lines *lines);
