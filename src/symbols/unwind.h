/*
 * One step up a user stack. It knows no files and allocates nothing: a row of plain numbers, registers and a
 * way to read the stack are all that it takes, so it could as well run in the kernel.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "event/stack.h"
#include "stack_records.h"

/* Registers have DWARF's numbers. The words are those of struct pt_regs. */
enum {
#ifdef __aarch64__
	REGISTER_FP = 29,
	REGISTER_RETURN = 30,
	REGISTER_SP = 31,
	REGISTER_COUNT = 32,
	WORD_FIRST_ARGUMENT = 0,
	WORD_SYSCALL = 8,
	WORD_SP = 31,
	WORD_PC = 32,
	REGISTER_WORDS = 34,
#else
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_RETURN = 16,
	REGISTER_COUNT = 17,
	WORD_FIRST_ARGUMENT = 14,
	WORD_SYSCALL = 15,
	WORD_PC = 16,
	WORD_SP = 19,
	REGISTER_WORDS = 21,
#endif
	/* A rule's last operation sets a register, or the CFA. Its other operations have TARGET_NONE. */
	TARGET_CFA = REGISTER_COUNT,
	TARGET_NONE
};

/* One operation of a DWARF expression. */
struct unwind_op {
	int64_t number;
	uint8_t atom;
	uint8_t source; /* The register that it reads. */
	uint8_t target;
};

/*
 * A row says how to get the caller's registers at one address: the CFA's rule, and then one for each register
 * that changed.
 */
struct unwind_row {
	uint16_t count;
	bool is_outermost;
	bool is_signal_frame;
	struct unwind_op ops[];
};

struct stack_copy {
	uint64_t base;
	uint64_t present; /* A bit for each page. */
	/* A second stack, which holds the callers of this one, or NULL; and where the thread left that. */
	const struct stack_copy *other;
	uint64_t other_sp;
	uint64_t other_pc;
	const struct python_stack *python; /* The frames that BPF walked, or NULL. */
	uint8_t bytes[STACK_COPY_PAGES * STACK_PAGE_SIZE];
};

struct unwind_state {
	uint64_t registers[REGISTER_COUNT];
	uint64_t pc;
	bool at_return_address; /* The pc is a return address, so the call itself is just before it. */
	bool used_frame_pointer;
	enum stack_ending ending; /* It is valid once a step has returned false. */
};

/* Returns false for a 32-bit program, which we do not unwind. */
bool unwind_begin(struct unwind_state *state, const uint64_t *words);

/* Reads from either stack of the copy, which can be NULL. Returns ENDING_WHOLE, or else why it could not. */
enum stack_ending unwind_read_word(const struct stack_copy *copy, uint64_t address, uint64_t *word);

/*
 * Each of these moves to the caller, or returns false. `copy` can be NULL. The second is for a stub that has
 * not touched the stack.
 */
bool unwind_by_row(struct unwind_state *state, const struct unwind_row *row, const struct stack_copy *copy);
bool unwind_stub(struct unwind_state *state, const struct stack_copy *copy);
bool unwind_by_frame_pointer(struct unwind_state *state, const struct stack_copy *copy);
