/* USDT sites, which a program's authors have placed and described in the notes of its file. */
#pragma once

#include "probe_records.h"
#include "probes/code_file.h"

/* The texts last as long as the file. */
struct usdt_site {
	const char *provider;
	const char *name;
	const char *arguments; /* They are as an assembler writes them, such as "8@%rdi -4@-20(%rbp)". */
	uint64_t address;
	uint64_t semaphore; /* It is 0 for none. */
};

/* A zeroed struct is empty. */
struct usdt_sites {
	struct usdt_site *items; /* They are sorted by provider and name. */
	size_t count;
	size_t capacity;
};

/* A section with its two names, or a marker, whose `end` is NULL. */
struct usdt_pair {
	const char *provider;
	const char *begin;
	const char *end;
	int stem; /* The section's name is that much of `begin`. */
};

/* Returns false when out of memory. free() releases the items. */
bool usdt_read(const struct code_file *file, struct usdt_sites *sites);

/* Finds the site's partner by their endings, such as "__start" and "__done". */
struct usdt_pair usdt_pair_of(const struct usdt_sites *sites, const struct usdt_site *site);

/* Returns whether the site is the first with its provider and name. */
bool usdt_is_first(const struct usdt_sites *sites, const struct usdt_site *site);

size_t usdt_count_arguments(const struct usdt_site *site);

/* Returns false if the site lacks that argument, or keeps it in a way that we cannot read. */
bool usdt_parse_argument(const struct usdt_site *site, unsigned index, struct probe_operand *out);
