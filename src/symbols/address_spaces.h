/* What code each process has mapped where, as of the moment that stacks are being unwound for. */
#pragma once

#include "symbols/dso_cache.h"

struct vma {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct dso *dso;      /* NULL for anonymous memory. */
	uint64_t time;	      /* A moment at which it was mapped. */
	uint64_t retry_after; /* For its file. */
};

struct address_space {
	struct vma *vmas; /* In order, and apart. */
	size_t count;
	size_t capacity;
	size_t pruned_count; /* How many were left when the unmapped ones were last dropped. */
	uint64_t born;
	int32_t parent; /* 0 if unknown. */
	bool is_whole;	/* We saw its exec, or have read its maps. */
	uint64_t maps_retry_after;
	bool is_in_ledger; /* For its maps or its perf map, which are counted once. */
	struct symbols jit_symbols;
	size_t jit_map_size;
	size_t cut_jit_names; /* Those that the ledger has. */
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
	bool matches_filter; /* So its maps may be read. */
	uint64_t number;     /* spaces_note() sets it, to keep the order of changes with one time. */
	struct vma vma;	     /* Its binary has this as a user. */
};

/* A zeroed struct is empty. Pids are those of our namespace. */
struct address_spaces {
	struct dso_cache dso_cache;
	void (*note_changes)(void *context,
			     struct address_spaces *spaces); /* Notes all up to now. Can be NULL. */
	void *context;
	struct map by_pid;
	struct change *changes; /* From `first_change` on. */
	bool is_unsorted;
	uint64_t noted;
	size_t first_change;
	size_t change_count;
	size_t change_capacity;
};

void address_spaces_note(struct address_spaces *spaces, struct change change);
void address_spaces_advance(struct address_spaces *spaces, uint64_t time);

/* Reads /proc/TID/maps for a process that is not known whole. Returns NULL if nothing is known of it. */
struct address_space *address_spaces_get(struct address_spaces *spaces, int32_t pid, int32_t tid);

/* Returns the parent of a process whose fork has been noted, or 0. */
int32_t address_spaces_parent(const struct address_spaces *spaces, int32_t pid);

struct vma *address_space_find(const struct address_space *space, uint64_t address);

/* Enters a text of this process that could not be used in the ledger. */
void address_spaces_count_refusal(const struct address_spaces *spaces, struct address_space *space,
				  enum text_result result);

void address_spaces_release(struct address_spaces *spaces);
