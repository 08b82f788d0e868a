/* Finds the files that hold what was stripped from a program. Any of this can hang. */
#pragma once

#include "symbols/elf_file.h"

struct debug_search {
	int roots[2];	  /* A root can be -1. */
	const char *path; /* The image's path under those roots. */
	size_t room;	  /* The most memory that its source lines may take. */
	/* If set, it gives the file that dwz made in place of the roots, as a descriptor or -1. */
	int (*fetch)(void *context, const char *build_id);
	void *context;
};

/*
 * These return a descriptor, or -1. They set *refused if a file was passed over for its owner or mode. The
 * second finds the file in which dwz put what `debug` shares with others.
 */
int debug_files_find(Elf *elf, int fd, const struct debug_search *search, bool *refused);
int debug_files_find_supplement(Elf *debug, int image_fd, const struct debug_search *search, bool *refused);
