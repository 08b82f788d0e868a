/* Finds the instructions that pass control elsewhere. x86's are decoded by Zydis, which is loaded for that.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <schedscope/common.h>

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_LANDING, /* It only marks a target for indirect calls. */
	INSTRUCTION_RETURN,
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH,
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_DETOUR, /* It can take long, or goes by a table of cases: a system call, an indirect call
			       and the like. */
	INSTRUCTION_PUSH,
	INSTRUCTION_GUARD,  /* It compares the stack protector's canary. */
	INSTRUCTION_LITERAL /* It loads a constant that lies among the code. */
};

struct instruction {
	uint64_t address;
	uint64_t target;
	enum instruction_kind kind;
	uint8_t length;
	int8_t word; /* The register that holds an indirect jump's target; -1 if memory does. */
};

struct instruction_decoder;

/* free() releases the decoder. */
int instruction_decoder_open(struct instruction_decoder **out, struct schedscope_error *err);

/* Returns false if the bytes are no instruction. */
bool instruction_decode(const struct instruction_decoder *decoder, const uint8_t *bytes, size_t size,
			uint64_t address, struct instruction *out);

/* Tells cheaply whether the bytes could be a direct call of the target. They can lie inside another
 * instruction. */
bool instruction_may_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target);
