/* Decodes as much of an x86-64 instruction as it takes to follow the stack pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	X86_RSP = 4,
	X86_RBP = 5,
	X86_NO_REGISTER = 16,
	X86_ESCAPE = 0x0f00
};

struct x86_instruction {
	size_t size;
	unsigned opcode; /* One of two bytes has X86_ESCAPE added. */
	bool is_wide;
	bool is_in_memory; /* The operand `rm` is the base of an address, and has no index. */
	unsigned reg;
	unsigned rm; /* For a push or a pop of one byte, its register. */
	int64_t displacement;
	int64_t immediate;
};

/* Returns false for one that is cut short, unknown, or never goes on. */
bool x86_decode(const uint8_t *bytes, size_t size, struct x86_instruction *out);
