/* The names of the daemon's files, and which of them a directory holds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* When files must go to free space, earlier series go first. */
enum series {
	SERIES_TRACE,
	SERIES_CPU,
	SERIES_OFF_CPU,
	SERIES_SNAPSHOT,
	SERIES_COUNT
};

enum {
	STORE_NAME_SIZE = 80
};

/* The extended attribute in which a snapshot names its trigger. */
#define STORE_TRIGGER_ATTRIBUTE "user.schedscope.trigger"

struct store_entry {
	enum series series;
	uint64_t number; /* Orders the files, whatever the wall clock does. */
	uint64_t start;	 /* The second in which its contents begin, on the wall clock. */
	uint64_t size;
	uint64_t modified; /* The time of the last change, on the wall clock. */
	bool is_hidden;
	char name[STORE_NAME_SIZE]; /* The name that the file has once it is finished. */
};

/* free() releases the entries. */
struct store_listing {
	struct store_entry *entries;
	size_t count;
	size_t capacity;
};

struct hidden_name {
	char text[STORE_NAME_SIZE + sizeof("..part")];
};

void store_name_file(char name[STORE_NAME_SIZE], enum series series, uint64_t number, uint64_t wall_time);

/* Returns the name that a file has while it is being written. */
struct hidden_name store_hide(const char *name);

/* Marks the name as that of a trace that could not be finished. */
void store_name_cut_short(char name[STORE_NAME_SIZE]);

/* Fills in what a name tells. Returns false unless we could have given that name. */
bool store_parse_name(const char *name, struct store_entry *entry);

/* Lists the regular files that we could have named, by series and oldest first. */
struct store_listing store_list(int directory);
