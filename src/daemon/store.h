/* The daemon's directory: it names files, makes them appear whole, and prunes them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <schedscope/common.h>

#include "daemon/prune.h"
#include "export/store_files.h"

struct store_options {
	const char *path;
	uid_t owner; /* The owner and the group are -1 to leave them as they are. */
	gid_t group;
	bool group_reads;
	struct retention keep;
	uint64_t min_free; /* UINT64_MAX for a floor that suits the file system. */
};

/* Set `options`, set `fd` to -1, and zero the rest. */
struct store {
	struct store_options options;
	int fd;
	uint64_t last_number;
	bool is_tidy;
	/* Counts the files that an earlier daemon left unfinished. The caller resets it. */
	uint32_t recovered;
	/* Has a line for each file that was removed, as from prune(). The caller takes them. */
	struct string_list removed;
};

struct store_file {
	int fd; /* -1 for none. */
	char name[STORE_NAME_SIZE];
};

/* Creates and locks the directory, unless it is open already. It changes no file there. */
int store_open(struct store *store, struct schedscope_error *err);

/* Prunes the directory, if it is open. The first call also deals with an earlier daemon's unfinished files.
 */
void store_tidy(struct store *store);

/* Fails if that many more bytes would take the file system below its floor of free space. */
int store_check_room(struct store *store, uint64_t bytes, struct schedscope_error *err);

/* The file is hidden until it is finished. `trigger` can be NULL. */
int store_create(struct store *store, enum series series, uint64_t wall_time, const char *trigger,
		 struct store_file *file, struct schedscope_error *err);

/* These three close the file, also if they fail. */
int store_finish(struct store *store, struct store_file *file, struct schedscope_error *err);
void store_keep_cut_short(struct store *store, struct store_file *file);
void store_discard(const struct store *store, struct store_file *file);

int store_explain(const struct store *store, int rc, struct schedscope_error *err);

void store_close(struct store *store);
