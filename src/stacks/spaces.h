/* What code each process has mapped where, as of the moment that stacks are being unwound for. */
#pragma once

#include "stacks/library.h"

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct binary *binary; /* NULL for anonymous memory. */
};

struct space {
	struct region *regions; /* In order, and apart. */
	size_t count;
	size_t capacity;
	uint64_t born;
	bool is_whole; /* We saw its exec, or have read its maps. */
	struct symbols jit_symbols;
	size_t jit_map_size;
	uint64_t jit_retry_after;
};

/* A change is noted as soon as it is known, and made once the stacks before it are done. */
struct change {
	uint64_t time;
	enum change_kind {
		CHANGE_FORK,
		CHANGE_EXEC,
		CHANGE_MAP,
		CHANGE_EXIT,
		CHANGE_LOSS /* Of changes: every space is in doubt. */
	} kind;
	int32_t pid;
	int32_t parent;
	struct region region; /* Its binary has this as a user. */
};

/* A zeroed struct is empty. Pids are those of our namespace. */
struct spaces {
	struct library library;
	struct map by_pid;
	struct change *changes; /* In order of time, from `first_change` on. */
	size_t first_change;
	size_t change_count;
	size_t change_capacity;
};

void spaces_note(struct spaces *spaces, struct change change);
void spaces_advance(struct spaces *spaces, uint64_t time);

/* Reads /proc/TID/maps for a process that is not known whole. Returns NULL if nothing is known of it. */
struct space *spaces_get(struct spaces *spaces, int32_t pid, int32_t tid);

/* Returns the parent of a process whose fork has been noted but not yet made, or 0. */
int32_t spaces_parent(const struct spaces *spaces, int32_t pid);

const struct region *space_find(const struct space *space, uint64_t address);

void spaces_release(struct spaces *spaces);
