/* Finds a process's jitdump file or perf map, and follows it as it grows. */
#pragma once

#include "symbols/address_spaces.h"
#include "symbols/jit_formats.h"

enum jit_file_kind {
	JIT_FILE_NONE,
	JIT_FILE_MAP,
	JIT_FILE_DUMP
};

/* Tells whether a file has only grown since it was read. */
struct jit_file_mark {
	uint64_t inode;
	uint64_t modified;
	uint64_t size; /* How far it has been read. */
	char tail[64]; /* What it had before that. */
};

/* What a read must know, and can change. */
struct jit_file_state {
	int32_t pid;
	int32_t tid;
	int32_t own_pid;
	uid_t owners[2];
	uint64_t process_start; /* 0 if unknown. */
	bool has_sought_start;
	enum jit_file_kind kind;
	/* The dump, or the process's /tmp; or -1. It keeps a container's files in reach after the exit. */
	int handle;
	uint64_t offset; /* Where the next part begins. */
	struct jit_file_mark mark;
};

struct jit_file {
	struct jit_file_state state;
	struct jitdump dump;
	uint64_t read_at;   /* All that the file had at this time has been read. */
	uint64_t allowance; /* How many more bytes may be read. */
	bool is_refused;    /* The file is there, but is not used. */
	bool is_given_up;
};

void jit_file_begin(struct jit_file *file, const struct stack_record *record,
		    const struct address_space *space);

/* Adds what is new to `code`. `space` is NULL for the last read, after which the process is forgotten. */
void jit_file_read(struct jit_file *file, struct address_spaces *spaces, const struct address_space *space,
		   struct jit_code *code);

void jit_file_release(struct jit_file *file, struct address_spaces *spaces);
