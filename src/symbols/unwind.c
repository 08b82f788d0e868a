#include "symbols/unwind.h"

#include <dwarf.h>
#include <string.h>

#include "base/macros.h"

/* arm64 keeps a signature in the top bits of a return address. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

enum {
	EXPRESSION_DEPTH = 16,
	X86_CODE_SEGMENT_WORD = 17,
	X86_64_BIT_SEGMENT = 0x33,
	ARM64_STATE_WORD = 33,
	ARM64_32_BIT_STATE = 0x10
};

struct evaluation {
	const struct unwind_state *state;
	const struct stack_copy *copy;
	uint64_t cfa;
	uint64_t values[EXPRESSION_DEPTH];
	size_t depth;
	enum stack_ending failure; /* ENDING_WHOLE while there is none. */
};

bool unwind_begin(struct unwind_state *state, const uint64_t *words)
{
	*state = (struct unwind_state){ .pc = words[WORD_PC], .ending = ENDING_NO_TABLE };
#ifdef __aarch64__
	memcpy(state->registers, words, sizeof(state->registers));
	return !(words[ARM64_STATE_WORD] & ARM64_32_BIT_STATE);
#else
	static const uint8_t word_of[REGISTER_COUNT] = { 10, 12, 11, 5, 13, 14, 4, 19, 9,
							 8,  7,	 6,  3, 2,  1,	0, 16 };

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		state->registers[i] = words[word_of[i]];
	return (uint16_t)words[X86_CODE_SEGMENT_WORD] == X86_64_BIT_SEGMENT;
#endif
}

static enum stack_ending read_from(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
	uint64_t offset = copy ? address - copy->base : 0;

	if (copy && offset >= sizeof(copy->bytes) && copy->present >> (STACK_COPY_PAGES - 1))
		return ENDING_TOO_DEEP;
	if (!copy || offset >= sizeof(copy->bytes) || address % sizeof(*word) ||
	    !(copy->present >> offset / STACK_PAGE_SIZE & 1))
		return ENDING_NO_MEMORY;
	memcpy(word, copy->bytes + offset, sizeof(*word));
	return ENDING_WHOLE;
}

enum stack_ending unwind_read_word(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
	enum stack_ending failure = read_from(copy, address, word);
	const struct stack_copy *other = failure && copy ? copy->other : NULL;

	if (other && address >= other->base && address - other->base < 2 * sizeof(other->bytes))
		return read_from(other, address, word);
	return failure;
}

static void push(struct evaluation *evaluation, uint64_t value)
{
	if (evaluation->depth < EXPRESSION_DEPTH)
		evaluation->values[evaluation->depth++] = value;
	else
		evaluation->failure = ENDING_NO_TABLE;
}

static uint64_t pop(struct evaluation *evaluation)
{
	if (evaluation->depth)
		return evaluation->values[--evaluation->depth];
	evaluation->failure = ENDING_NO_TABLE;
	return 0;
}

/* Evaluates the binary operators that compilers, linkers and hand-written code use in practice. */
static uint64_t combine(struct evaluation *evaluation, uint8_t atom)
{
	uint64_t right = pop(evaluation), left = pop(evaluation);

	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_shl:
		return left << right % 64;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	default:
		evaluation->failure = ENDING_NO_TABLE;
		return 0;
	}
}

static void run(struct evaluation *evaluation, const struct unwind_op *op)
{
	const struct unwind_state *state = evaluation->state;
	uint64_t value = 0;

	if (op->atom == DW_OP_drop) {
		pop(evaluation);
		return;
	}
	if (op->atom == DW_OP_call_frame_cfa)
		value = evaluation->cfa;
	else if (op->atom == DW_OP_bregx)
		value = state->registers[op->source] + (uint64_t)op->number;
	else if (op->atom == DW_OP_consts)
		value = (uint64_t)op->number;
	else if (op->atom == DW_OP_plus_uconst)
		value = pop(evaluation) + (uint64_t)op->number;
	else if (op->atom != DW_OP_deref)
		value = combine(evaluation, op->atom);
	else if (!evaluation->failure)
		evaluation->failure = unwind_read_word(evaluation->copy, pop(evaluation), &value);
	push(evaluation, value);
}

static bool stop(struct unwind_state *state, enum stack_ending ending)
{
	state->ending = ending;
	return false;
}

static bool return_to(struct unwind_state *state, uint64_t address, uint64_t sp)
{
	state->registers[REGISTER_SP] = sp;
	state->registers[REGISTER_RETURN] = address;
	state->pc = address & ADDRESS_MASK;
	state->at_return_address = true;
	return state->pc ? true : stop(state, ENDING_WHOLE);
}

bool unwind_by_row(struct unwind_state *state, const struct unwind_row *row, const struct stack_copy *copy)
{
	struct evaluation evaluation = { .state = state, .copy = copy };
	struct unwind_state caller = *state;

	if (row->is_outermost)
		return stop(state, ENDING_WHOLE);
	for (const struct unwind_op *op = row->ops; op < row->ops + row->count; op++) {
		run(&evaluation, op);
		if (op->target == TARGET_NONE)
			continue;

		uint64_t value = pop(&evaluation);

		/* An epilogue's rules still name slots that it has popped, which may not be copied. */
		if (evaluation.failure && (op->target == TARGET_CFA || op->target == REGISTER_RETURN))
			return stop(state, evaluation.failure);
		if (op->target == TARGET_CFA)
			evaluation.cfa = caller.registers[REGISTER_SP] = value;
		else if (!evaluation.failure)
			caller.registers[op->target] = value;
		evaluation.depth = 0;
		evaluation.failure = ENDING_WHOLE;
	}

	uint64_t sp = caller.registers[REGISTER_SP], old_sp = state->registers[REGISTER_SP];

	if (!row->is_signal_frame &&
	    (sp < old_sp || (sp == old_sp && caller.registers[REGISTER_RETURN] == state->pc)))
		return stop(state, ENDING_NO_TABLE);
	*state = caller;
	state->used_frame_pointer = false;

	bool goes_on = return_to(state, caller.registers[REGISTER_RETURN], sp);

	state->at_return_address = !row->is_signal_frame;
	return goes_on;
}

bool unwind_stub(struct unwind_state *state, const struct stack_copy *copy)
{
	uint64_t sp = state->registers[REGISTER_SP], address = state->registers[REGISTER_RETURN];

#ifndef __aarch64__
	if (unwind_read_word(copy, sp, &address))
		return stop(state, ENDING_NO_MEMORY);
	sp += sizeof(address);
#endif
	return return_to(state, address, sp);
}

bool unwind_by_frame_pointer(struct unwind_state *state, const struct stack_copy *copy)
{
	uint64_t fp = state->registers[REGISTER_FP], address;

	/* Zero ends a chain of frame pointers. Anywhere else it is just a value in a spare register. */
	if (!fp && state->used_frame_pointer)
		return stop(state, ENDING_WHOLE);
	if (fp < state->registers[REGISTER_SP])
		return stop(state, ENDING_NO_TABLE);

	enum stack_ending failure = unwind_read_word(copy, fp + sizeof(fp), &address);

	if (!failure)
		failure = unwind_read_word(copy, fp, &state->registers[REGISTER_FP]);
	if (failure || (!address && !state->used_frame_pointer))
		return stop(state, failure && state->used_frame_pointer ? failure : ENDING_NO_TABLE);
	state->used_frame_pointer = true;
	return return_to(state, address, fp + 2 * sizeof(fp));
}
