/*
 * Walks the frames of a CPython thread, one bounded step at a time. BPF runs it for the current thread, and
 * user space for a thread that is still asleep at the end. Whatever it reads may be hostile.
 */
#pragma once

#include <stdbool.h>

#include "python_records.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))

/* These are the same in every version that we read. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_SIZE 16
#define PYTHON_TYPE_NAME 24
#define PYTHON_BYTES_DATA 32
#define PYTHON_STRING_STATE 32
#define PYTHON_STRING_CHARACTER_SIZE(state) ((state) >> 2 & 7)
#define PYTHON_STRING_IS_COMPACT 0x20
#define PYTHON_STRING_IS_ASCII 0x40
#define PYTHON_FIRST_NATIVE_OWNER 3
#define PYTHON_REFERENCE_TAGS 7
#define PYTHON_INSTRUCTION_SIZE 2
#define PYTHON_3_11_CFRAME_FRAME 8
#define PYTHON_3_11_CFRAME_CALLER 16

/* pthread_self() is the thread pointer on x86-64, and lies a little below it on arm64. */
#define PYTHON_LARGEST_PTHREAD 4096

enum python_phase {
	PYTHON_TRIES_HINT,
	PYTHON_SEEKS_THREAD,
	PYTHON_WALKS_FRAMES
};

struct python_walker {
	/* The caller sets these, and the two headers below. */
	struct python_process process;
	__u64 thread_pointer;
	__u64 thread; /* It starts as a guess at the thread's state, and ends as the one that was found. */
	/* An arm64 kernel learns of a main thread's pointer only at its first switch. */
	bool is_only_thread;

	bool is_first_thread;
	__u16 phase;
	__u32 frame_count;
	__u64 size_sent;
	__u64 interpreter;
	__u64 frame;
	__u64 cframe;
	__u64 word;
	struct python_ending ending;
	struct python_frame record;
	__u8 bytes[2 * PYTHON_TEXT_LIMIT + PYTHON_LINE_TABLE_LIMIT]; /* They continue the record. */
};

/* The file that includes this one defines these two. The second sends that much of walker->record. */
PYTHON_INLINE bool python_read(struct python_walker *walker, void *bytes, __u64 size, __u64 address);
PYTHON_INLINE bool python_send(struct python_walker *walker, __u64 size);

/* The barriers make the compiler test the very register that it then uses, as the verifier needs. */
PYTHON_INLINE __u64 python_at_most(__u64 value, const __u64 limit)
{
	asm volatile("" : "+r"(value));
	if (value > limit)
		value = limit;
	asm volatile("" : "+r"(value));
	return value;
}

/* Returns 0 for what cannot be read. A failed read zeroes its bytes. */
PYTHON_INLINE __u64 python_number(struct python_walker *walker, __u64 address, const __u64 size)
{
	walker->word = 0;
	python_read(walker, &walker->word, size, address);
	return walker->word;
}

PYTHON_INLINE __u64 python_word(struct python_walker *walker, __u64 address)
{
	return python_number(walker, address, sizeof(__u64));
}

PYTHON_INLINE __u64 python_address(const struct python_walker *walker, __u64 object, enum python_field field)
{
	return object + walker->process.offsets[field];
}

PYTHON_INLINE __u64 python_field(struct python_walker *walker, __u64 object, enum python_field field)
{
	return python_word(walker, python_address(walker, object, field));
}

PYTHON_INLINE bool python_end(struct python_walker *walker, enum python_outcome outcome)
{
	walker->ending.outcome = outcome;
	return false;
}

PYTHON_INLINE void python_note_gil(struct python_walker *walker, __u64 interpreter)
{
	if (walker->process.minor_version <= 11)
		walker->ending.gil = python_address(walker, walker->process.runtime, PYTHON_GIL);
	else
		walker->ending.gil = python_field(walker, interpreter, PYTHON_GIL);
}

/*
 * Starts on the frames of walker->thread, if that is our thread's state. One without frames does not count:
 * it may be freed, or be made for a thread that has not started and still have its creator's id.
 */
PYTHON_INLINE bool python_take_thread(struct python_walker *walker, bool is_surely_ours)
{
	__u64 id = python_field(walker, walker->thread, PYTHON_THREAD_ID);

	if (!is_surely_ours && (!id || walker->thread_pointer - id >= PYTHON_LARGEST_PTHREAD))
		return false;
	walker->frame = walker->cframe = python_field(walker, walker->thread, PYTHON_THREAD_FRAME);
	if (walker->process.minor_version == 11)
		walker->frame = python_word(walker, walker->cframe + PYTHON_3_11_CFRAME_FRAME);
	else if (walker->process.minor_version == 12)
		walker->frame = python_word(walker, walker->cframe);
	if (!walker->frame)
		return false;
	python_note_gil(walker, python_field(walker, walker->thread, PYTHON_THREAD_INTERPRETER));
	walker->phase = PYTHON_WALKS_FRAMES;
	return true;
}

PYTHON_INLINE void python_enter_interpreter(struct python_walker *walker, __u64 interpreter)
{
	walker->interpreter = interpreter;
	walker->thread = python_field(walker, interpreter, PYTHON_INTERPRETER_THREADS);
	walker->is_first_thread = true;
	python_note_gil(walker, interpreter);
}

PYTHON_INLINE bool python_try_hint(struct python_walker *walker)
{
	if (walker->thread && python_take_thread(walker, false))
		return true;
	python_enter_interpreter(walker,
				 python_field(walker, walker->process.runtime, PYTHON_RUNTIME_INTERPRETERS));
	walker->phase = PYTHON_SEEKS_THREAD;
	return walker->interpreter || python_end(walker, PYTHON_WHOLE);
}

PYTHON_INLINE bool python_seek_thread(struct python_walker *walker)
{
	if (!walker->thread) {
		__u64 next = python_field(walker, walker->interpreter, PYTHON_INTERPRETER_NEXT);

		if (!next)
			return python_end(walker, PYTHON_WHOLE);
		python_enter_interpreter(walker, next);
		return true;
	}

	__u64 next = python_field(walker, walker->thread, PYTHON_THREAD_NEXT);

	if (!python_take_thread(walker, walker->is_only_thread && walker->is_first_thread && !next))
		walker->thread = next;
	walker->is_first_thread = false;
	return true;
}

/*
 * A program that embeds Python can have its own copy of PyCode_Type, which is known by its name. The name
 * alone would not do, since a forked process may never bring that page in.
 */
PYTHON_INLINE bool python_is_code(struct python_walker *walker, __u64 object)
{
	const __u64 name = 'c' | 'o' << 8 | 'd' << 16 | 'e' << 24;
	__u64 type = python_word(walker, object + PYTHON_OBJECT_TYPE);

	return type &&
	       (type == walker->process.code_type ||
		python_number(walker, python_word(walker, type + PYTHON_TYPE_NAME), sizeof("code")) == name);
}

PYTHON_INLINE void python_copy_text(struct python_walker *walker, __u64 string, __u64 at,
				    struct python_text *text)
{
	__u64 state = python_number(walker, string + PYTHON_STRING_STATE, 1);
	__u64 size =
		(__u32)python_word(walker, string + PYTHON_OBJECT_SIZE) * PYTHON_STRING_CHARACTER_SIZE(state);

	string += state & PYTHON_STRING_IS_ASCII ? walker->process.offsets[PYTHON_ASCII_DATA]
						 : walker->process.offsets[PYTHON_UNICODE_DATA];
	text->character_size = PYTHON_STRING_CHARACTER_SIZE(state);
	text->is_cut = size > PYTHON_TEXT_LIMIT;
	size = python_at_most(state & PYTHON_STRING_IS_COMPACT ? size : 0, PYTHON_TEXT_LIMIT);
	text->size = (__u16)size;
	if (!python_read(walker, walker->bytes + python_at_most(at, PYTHON_TEXT_LIMIT), size, string))
		text->size = 0;
}

PYTHON_INLINE void python_copy_line_table(struct python_walker *walker, __u64 table)
{
	struct python_frame *record = &walker->record;
	bool has_size = python_read(walker, &walker->word, sizeof(walker->word), table + PYTHON_OBJECT_SIZE);
	__u64 size = python_at_most(walker->word, PYTHON_LINE_TABLE_LIMIT);
	__u64 at = python_at_most((__u64)record->name.size + record->file.size, 2 * PYTHON_TEXT_LIMIT);
	bool is_read = has_size && python_read(walker, walker->bytes + at, size, table + PYTHON_BYTES_DATA);

	record->line_table_size = is_read ? (__u32)size : 0;
	record->line_table_is_cut = !is_read || size < walker->word;
}

PYTHON_INLINE __s32 python_position(struct python_walker *walker, __u64 code)
{
	__u64 position = python_field(walker, walker->frame, PYTHON_FRAME_POSITION);

	if (walker->process.minor_version == 10)
		return (__s32)position;
	if (walker->process.minor_version > 10)
		position -= python_address(walker, code, PYTHON_CODE_INSTRUCTIONS);
	return (__s32)position < 0 ? -1 : (__s32)((__u32)position / PYTHON_INSTRUCTION_SIZE);
}

/* From 3.12, each call of the interpreter puts a frame with no function on the native stack. */
PYTHON_INLINE bool python_is_native(struct python_walker *walker, __u64 frame)
{
	return walker->process.minor_version >= 12 &&
	       python_number(walker, python_address(walker, frame, PYTHON_FRAME_OWNER), 1) >=
		       PYTHON_FIRST_NATIVE_OWNER;
}

/* In 3.11, each call of the interpreter has a _PyCFrame on the native stack, which has its innermost frame.
 */
PYTHON_INLINE __u64 python_anchor(struct python_walker *walker, __u64 caller)
{
	if (walker->process.minor_version != 11)
		return python_is_native(walker, caller) ? caller : 0;

	__u64 cframe = walker->cframe, outer = python_word(walker, cframe + PYTHON_3_11_CFRAME_CALLER);

	if (python_word(walker, outer + PYTHON_3_11_CFRAME_FRAME) != caller)
		return 0;
	walker->cframe = outer;
	return cframe;
}

PYTHON_INLINE bool python_send_frame(struct python_walker *walker, __u64 code)
{
	struct python_frame *record = &walker->record;

	record->position = python_position(walker, code);
	record->first_line = (__s32)python_field(walker, code, PYTHON_CODE_FIRST_LINE);
	python_copy_text(walker, python_field(walker, code, PYTHON_CODE_NAME), 0, &record->name);
	python_copy_text(walker, python_field(walker, code, PYTHON_CODE_FILE), record->name.size,
			 &record->file);
	python_copy_line_table(walker, python_field(walker, code, PYTHON_CODE_LINE_TABLE));

	__u64 size = sizeof(*record) +
		     python_at_most((__u64)record->name.size + record->file.size + record->line_table_size,
				    sizeof(walker->bytes));

	walker->frame_count++;
	walker->size_sent += size;
	return python_send(walker, size);
}

PYTHON_INLINE bool python_walk_frame(struct python_walker *walker)
{
	if (!walker->frame)
		return python_end(walker, PYTHON_WHOLE);
	if (!python_read(walker, &walker->word, sizeof(walker->word),
			 python_address(walker, walker->frame, PYTHON_FRAME_CALLER)))
		return python_end(walker, PYTHON_UNREADABLE);

	__u64 caller = walker->word;

	if (!python_is_native(walker, walker->frame)) {
		if (walker->frame_count >= PYTHON_FRAME_LIMIT || walker->size_sent >= PYTHON_STACK_SIZE_LIMIT)
			return python_end(walker, PYTHON_TOO_DEEP);

		__u64 code = python_field(walker, walker->frame, PYTHON_FRAME_CODE) &
			     ~(__u64)PYTHON_REFERENCE_TAGS;

		if (!python_is_code(walker, code))
			return python_end(walker, PYTHON_UNREADABLE);
		walker->record.anchor = python_anchor(walker, caller);
		if (!python_send_frame(walker, code))
			return python_end(walker, PYTHON_LOST);
	}
	walker->frame = caller;
	return true;
}

PYTHON_INLINE void python_begin(struct python_walker *walker)
{
	walker->phase = PYTHON_TRIES_HINT;
	walker->frame_count = 0;
	walker->size_sent = walker->ending.gil = 0;
	walker->ending.minor_version = walker->process.minor_version;
	walker->ending.outcome = PYTHON_UNREADABLE; /* This stays if the caller runs out of steps. */
}

/* Returns false once walker->ending is complete. Call it at most PYTHON_STEP_LIMIT times. */
PYTHON_INLINE bool python_step(struct python_walker *walker)
{
	if (walker->phase == PYTHON_WALKS_FRAMES)
		return python_walk_frame(walker);
	return walker->phase == PYTHON_SEEKS_THREAD ? python_seek_thread(walker) : python_try_hint(walker);
}
