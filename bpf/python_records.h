/* What the walker of CPython's frames shares with user space. Its records go to the ring of stacks. */
#pragma once

#include "stack_records.h"

#define PYTHON_FRAME_LIMIT 512
#define PYTHON_STACK_SIZE_LIMIT (256 * 1024)
#define PYTHON_TEXT_LIMIT 1024
#define PYTHON_LINE_TABLE_LIMIT 6144
#define PYTHON_STEP_BATCH 64
#define PYTHON_STEP_LIMIT (PYTHON_STEP_BATCH * PYTHON_STEP_BATCH)

/* The members of CPython's structs that the walker reads. */
enum python_field {
	PYTHON_RUNTIME_INTERPRETERS,
	PYTHON_GIL, /* It is in the runtime up to 3.11. Later, an interpreter points to it. */
	PYTHON_INTERPRETER_NEXT,
	PYTHON_INTERPRETER_THREADS,
	PYTHON_THREAD_NEXT,
	PYTHON_THREAD_INTERPRETER,
	PYTHON_THREAD_ID,
	PYTHON_THREAD_FRAME, /* In 3.11 and 3.12, it leads there by way of a _PyCFrame. */
	PYTHON_FRAME_CALLER,
	PYTHON_FRAME_CODE,
	PYTHON_FRAME_POSITION,
	PYTHON_FRAME_OWNER,
	PYTHON_CODE_FILE,
	PYTHON_CODE_NAME,
	PYTHON_CODE_LINE_TABLE,
	PYTHON_CODE_FIRST_LINE,
	PYTHON_CODE_INSTRUCTIONS,
	PYTHON_ASCII_DATA,
	PYTHON_UNICODE_DATA,
	PYTHON_FIELD_COUNT
};

/* User space says this of each process that it knows to run CPython. */
struct python_process {
	__u64 runtime; /* These are the addresses of _PyRuntime and PyCode_Type. */
	__u64 code_type;
	__u16 minor_version;
	__u16 offsets[PYTHON_FIELD_COUNT];
};

struct python_text {
	__u16 size; /* In bytes; 0 if it could not be read. */
	__u8 character_size;
	__u8 is_cut;
};

/*
 * A frame carries its own names. A code object can be freed and its address reused at any moment, and its
 * process can be gone before user space looks.
 */
struct python_frame {
	struct stack_header header;
	/*
	 * One native frame runs several frames from 3.11 on. The outermost of them has an address in that
	 * native frame here, and the others have 0.
	 */
	__u64 anchor;
	__s32 position; /* The instruction's number; negative before the first. */
	__s32 first_line;
	struct python_text name;
	struct python_text file;
	__u32 line_table_size;
	__u32 line_table_is_cut;
	/* The name, the file and the line table follow, in that order. */
};

enum python_outcome {
	PYTHON_WHOLE, /* A thread that runs no Python code has this too. */
	PYTHON_TOO_DEEP,
	PYTHON_UNREADABLE,
	PYTHON_LOST /* A frame could not be sent. */
};

/* This follows the frames of a stack. */
struct python_ending {
	struct stack_header header;
	__u64 gil; /* Its address, or 0. */
	__u32 minor_version;
	__u32 outcome;
};
