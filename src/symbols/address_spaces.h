/* What code each process has mapped where, as of the moment that stacks are being unwound for. */
#pragma once

#include "event/late_name.h"
#include "symbols/dso_cache.h"
#include "symbols/process_memory.h"

struct python_process;

struct vma {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	struct dso *dso;      /* NULL for anonymous memory. */
	uint64_t time;	      /* A moment at which the range was mapped. */
	uint64_t retry_after; /* Its file is not tried again before this time. */
	bool is_moved; /* It is a copy of the file's text, and `offset` counts from the file's first mapping.
			*/
};

enum {
#define RUNTIME(name) RUNTIME_##name,
#include "symbols/runtime_rows.inc"
#undef RUNTIME
	RUNTIME_COUNT
};

/* What a language runtime knows of one process begins with this. */
struct runtime_state {
	void (*free)(struct runtime_state *state);
};

struct address_space {
	struct vma *vmas; /* They are sorted, and do not overlap. */
	size_t count;
	size_t capacity;
	size_t pruned_count; /* How many were left when the unmapped ones were last dropped. */
	uint64_t born;
	int32_t parent; /* 0 if unknown. */
	bool is_whole;	/* We saw its exec, or have read its maps. */
	uint64_t maps_retry_after;

	uint64_t reads_paid_until; /* Slow reads of its memory push this ahead. */
	struct runtime_state *runtimes[RUNTIME_COUNT];
};

/* A change is noted as soon as it is known, and applied once the stacks before it are done. */
struct change {
	uint64_t time;
	enum change_kind {
		CHANGE_FORK,
		CHANGE_EXEC,
		CHANGE_MAP,
		CHANGE_EXIT,
		CHANGE_LOSS /* Changes were lost, so every space is in doubt. */
	} kind;
	int32_t pid;
	int32_t parent;
	bool matches_filter; /* The maps of a process may be read only if it matches the task filter. */
	uint64_t number;     /* address_spaces_note() sets this, to keep changes with one time in order. */
	struct vma vma;	     /* The change counts as a user of this mapping's dso. */
};

/* A zeroed struct is empty. Pids are those of our namespace. */
struct address_spaces {
	struct dso_cache dso_cache;
	struct process_memory memory;
	/* Notes every change up to now. It can be NULL. */
	void (*note_changes)(void *context, struct address_spaces *spaces);
	/* Tells BPF of a process that runs CPython. It can be NULL. */
	void (*announce_python)(void *context, int32_t pid, const struct python_process *process);
	void *context;
	struct map by_pid;
	struct change *changes; /* Those from `first_change` on are still to be applied. */
	bool is_unsorted;
	uint64_t noted;
	size_t first_change;
	size_t change_count;
	size_t change_capacity;

	struct late_name **late_names; /* The owner takes these. */
	size_t late_name_count;
	size_t late_name_capacity;
	uint32_t last_ticket;
	uint32_t jit_handles; /* How many processes have one held for their JIT compiler's file. */
};

void address_spaces_note(struct address_spaces *spaces, struct change change);
void address_spaces_advance(struct address_spaces *spaces, uint64_t time);

/* Reads /proc/TID/maps for a process that is not known whole. Returns NULL if nothing is known of it. */
struct address_space *address_spaces_get(struct address_spaces *spaces, int32_t pid, int32_t tid);

/* Returns the parent of a process whose fork has been noted, or 0. */
int32_t address_spaces_parent(const struct address_spaces *spaces, int32_t pid);

struct vma *address_space_find(const struct address_space *space, uint64_t address);

/* Forgets every process, which gives their runtimes a last word. */
void address_spaces_forget(struct address_spaces *spaces);

void address_spaces_release(struct address_spaces *spaces);
