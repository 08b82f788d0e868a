/* Where this architecture keeps things, as indexes of the words of struct pt_regs. -1 stands for none. */
#pragma once

#include <stdbool.h>

#include "probe_records.h"

enum {
#ifdef __aarch64__
	IS_X86 = false,
	WORD_RESULT = 0,
	WORD_FP = 29,
	WORD_LINK = 30,
	WORD_GOROUTINE = 28,
#else
	IS_X86 = true,
	WORD_RESULT = 10,
	WORD_FP = 4,
	WORD_LINK = 0,
	WORD_GOROUTINE = 1,
#endif
	RETURN_ADDRESS_SIZE = IS_X86 ? 8 : 0 /* A call pushes this much. */
};

/* Counts only the arguments that are integers or pointers, from 0. */
int register_of_argument(unsigned index, bool in_go);

/* Takes the number that instructions use for it. */
int register_of_number(unsigned number);

/* Takes an assembler's name for any width of it, without a prefix. */
int register_of_name(const char *name);

static inline struct probe_operand register_operand(int word)
{
	return (struct probe_operand){
		.kind = OPERAND_REGISTER, .word = (__u8)word, .size = 8, .is_signed = true
	};
}
