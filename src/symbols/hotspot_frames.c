/*
 * A frame that has made a call is complete, and has one way to its caller. The innermost frame can be half
 * built, so each way that it might have is tried, and counts only if it leads to the end of a real call.
 */
#include "symbols/hotspot_frames.h"

#include <string.h>

#include "symbols/hotspot_methods.h"
#include "symbols/hotspot_scopes.h"

#define WORD sizeof(uint64_t)

enum {
	RAX = 0,
	RBX = 3,
	R13 = 13,
	R14 = 14,
	/* An interpreted frame has these, in words below its frame pointer. */
	SLOT_CALLER_SP = 1,
	SLOT_METHOD = 3,
	SLOT_LOCALS = 7,
	SLOT_BYTECODE = 8,
	/* Its other slots and its monitors seldom take more. */
	USUAL_SLOTS = 16,
	/* Arguments and local variables, or a stub's saved registers, seldom take more than this. */
	NEARBY = 4096,
	MOST_PUSHED_WORDS = 5,
	MOST_PUSHED_ARGUMENTS = 2,
	PUSH_RBP = 0x55,
	POP_RBP = 0x5d,
	RET = 0xc3
};

struct frame {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	bool is_interrupted; /* It has made no call, and the registers are its own. */
	bool called_stub;    /* Such a call is not described, and its arguments may have been pushed. */
};

struct stepper {
	struct java_walk *java;
	const uint64_t *registers;
	struct frame at;
	enum stack_ending failure;
	bool has_guessed;
};

static uint64_t word_at(struct stepper *stepper, uint64_t address)
{
	uint64_t word = 0;
	enum stack_ending failure = unwind_read_word(stepper->java->walk->copy, address, &word);

	if (failure && !stepper->at.is_interrupted)
		stepper->failure = failure;
	return word;
}

static uint64_t slot_at(struct stepper *stepper, uint64_t fp, size_t slot)
{
	return word_at(stepper, fp - slot * WORD);
}

static bool is_near_above(uint64_t address, uint64_t sp)
{
	return address - sp < NEARBY && address % WORD == 0;
}

/* Returns NULL unless the frame's saved bytecode pointer lies in the method. */
static struct java_method *interpreted_method(struct stepper *stepper, const struct frame *frame)
{
	if (frame->fp < frame->sp + SLOT_BYTECODE * WORD)
		return NULL;

	struct java_method *method =
		java_methods_find(stepper->java, slot_at(stepper, frame->fp, SLOT_METHOD));

	return method && (!method->code_size ||
			  slot_at(stepper, frame->fp, SLOT_BYTECODE) - method->code < method->code_size)
		       ? method
		       : NULL;
}

/* A frame whose code has become invalid returns to a handler, and keeps its true pc in a slot. */
static uint64_t original_pc(struct stepper *stepper, const struct code_blob *blob, const struct frame *frame)
{
	bool is_replaced = frame->pc == blob->deopt_handlers[0] || frame->pc == blob->deopt_handlers[1];

	return is_replaced ? word_at(stepper, frame->sp + blob->original_pc) : frame->pc;
}

static bool follows_call(struct java_walk *java, uint64_t address)
{
	uint8_t code[5];

	/* The call is relative, or goes through a register. */
	return jvm_read(java, address - sizeof(code), code, sizeof(code)) &&
	       (code[0] == 0xe8 || (code[3] == 0xff && (code[4] & 0xf8) == 0xd0));
}

static bool is_caller(struct stepper *stepper, const struct frame *frame)
{
	struct java_walk *java = stepper->java;

	if (frame->pc == java->jvm->call_stub_return)
		return frame->fp > frame->sp;

	const struct code_blob *blob = code_blobs_find(java, frame->pc - 1);

	if (!blob || frame->pc <= blob->code)
		return false;
	if (blob->kind == BLOB_INTERPRETER)
		return interpreted_method(stepper, frame);
	if (blob->kind == BLOB_COMPILED && java_scopes_have_call(blob, original_pc(stepper, blob, frame)))
		return true;
	return (frame->called_stub || blob->kind != BLOB_COMPILED) && follows_call(java, frame->pc);
}

/* Moves to the caller, if it is one. */
static bool try_caller(struct stepper *stepper, struct frame caller)
{
	if (caller.sp < stepper->at.sp + !stepper->at.is_interrupted || !is_caller(stepper, &caller))
		return false;
	stepper->at = caller;
	return true;
}

/* The return address is `offset` bytes up the stack, and the frame pointer is still the caller's. */
static struct frame caller_without_frame(struct stepper *stepper, uint64_t offset)
{
	uint64_t sp = stepper->at.sp + offset;

	return (struct frame){ .pc = word_at(stepper, sp), .sp = sp + WORD, .fp = stepper->at.fp };
}

/* The caller's frame pointer and the return address end at `sp`. */
static struct frame caller_at(struct stepper *stepper, uint64_t sp)
{
	return (struct frame){ .pc = word_at(stepper, sp - WORD),
			       .sp = sp,
			       .fp = word_at(stepper, sp - 2 * WORD) };
}

static struct frame from_stub(struct frame caller)
{
	caller.called_stub = true;
	return caller;
}

static void add_stub_frame(struct java_walk *java, const struct code_blob *blob)
{
	struct frame_list *list = java->walk->list;

	frame_list_add(list, frame_named(frame_list_text(list, "[%s]", blob->name), JAVA_FILE));
}

/* While the interpreter enters or leaves a method, registers hold the caller's sp and at times its pc. */
static bool step_between_methods(struct stepper *stepper)
{
	const uint64_t *registers = stepper->registers;
	struct frame at = stepper->at;
	bool is_entering = is_near_above(registers[R13], at.sp);
	uint64_t sp = registers[is_entering ? R13 : RBX];

	if (!is_near_above(sp, at.sp))
		return false;
	if (is_entering && word_at(stepper, at.sp) == at.fp &&
	    try_caller(stepper,
		       (struct frame){ .pc = word_at(stepper, at.sp + WORD), .sp = sp, .fp = at.fp }))
		return true;
	return try_caller(stepper, (struct frame){ .pc = word_at(stepper, at.sp), .sp = sp, .fp = at.fp }) ||
	       try_caller(stepper,
			  (struct frame){ .pc = registers[is_entering ? RAX : R13], .sp = sp, .fp = at.fp });
}

static struct frame interpreted_caller(struct stepper *stepper)
{
	struct frame caller = caller_at(stepper, stepper->at.fp + 2 * WORD);

	/* The frame has grown its caller's by its own local variables. */
	caller.sp = stepper->at.fp > stepper->at.sp ? slot_at(stepper, stepper->at.fp, SLOT_CALLER_SP)
						    : stepper->registers[R13];
	return caller;
}

/* JDK 17 saves the address of the local variables, and JDK 21 their distance. */
static bool has_own_locals(struct stepper *stepper)
{
	uint64_t saved = slot_at(stepper, stepper->at.fp, SLOT_LOCALS), locals = stepper->registers[R14];

	return locals == saved || locals == stepper->at.fp + saved * WORD;
}

/* Returns whether the frame pointer is that of the method that runs. If not, `has_caller` is set. */
static bool is_in_method(struct stepper *stepper, const struct code_blob *blob,
			 const struct java_method *method, bool *has_caller)
{
	uint64_t size = stepper->at.fp - stepper->at.sp;

	if (method && has_own_locals(stepper))
		return true;
	stepper->has_guessed = true;
	*has_caller = size <= (SLOT_BYTECODE + 1) * WORD && !method
			      ? try_caller(stepper, interpreted_caller(stepper))
			      : step_between_methods(stepper);
	/* Just after a call, the registers have not been restored yet. */
	if (!*has_caller && method && size <= (USUAL_SLOTS + method->max_stack) * WORD)
		return true;
	add_stub_frame(stepper->java, blob);
	return false;
}

static bool step_interpreted(struct stepper *stepper, const struct code_blob *blob)
{
	struct java_method *method = interpreted_method(stepper, &stepper->at);
	uint64_t bytecode = slot_at(stepper, stepper->at.fp, SLOT_BYTECODE);
	bool has_caller;

	if (stepper->at.is_interrupted) {
		if (!is_in_method(stepper, blob, method, &has_caller))
			return has_caller;
		if (stepper->registers[R13] - method->code < method->code_size)
			bytecode = stepper->registers[R13];
	}
	java_methods_add_frame(stepper->java, method, method ? (int64_t)(bytecode - method->code) : -1,
			       false);

	struct frame caller = interpreted_caller(stepper);

	if (caller.sp <= stepper->at.fp || stepper->at.fp < stepper->at.sp)
		return false;
	stepper->at = caller;
	return true;
}

static bool starts_with(const uint8_t *code, const char *bytes)
{
	return memcmp(code, bytes, strlen(bytes)) == 0;
}

/* Returns whether the frame is half built or half gone, and has moved on. Whole frames are aligned to 16. */
static bool step_out_of_partial(struct stepper *stepper, const struct code_blob *blob)
{
	bool is_in_prologue = stepper->at.pc < blob->frame_complete;
	uint8_t code[4];

	if (stepper->at.sp % (2 * WORD))
		return try_caller(stepper, caller_without_frame(stepper, 0));
	/* Reading the code costs more than the rest of a walk. */
	if (!is_in_prologue && !jvm_code_heap(stepper->java->jvm, word_at(stepper, stepper->at.sp + WORD)))
		return false;
	jvm_read(stepper->java, stepper->at.pc, code, sizeof(code));
	/* These are "pop rbp", "sub rsp" and "mov rbp, rsp": only the frame pointer is on the stack. */
	if (code[0] == POP_RBP ||
	    (is_in_prologue && (starts_with(code, "\x48\x83\xec") || starts_with(code, "\x48\x81\xec") ||
				starts_with(code, "\x48\x8b\xec"))))
		return try_caller(stepper, caller_at(stepper, stepper->at.sp + 2 * WORD));
	/* This is "mov [rsp + N], rbp": the frame has its size, but does not hold the frame pointer yet. */
	if (is_in_prologue &&
	    (starts_with(code, "\x48\x89\x6c\x24") || starts_with(code, "\x48\x89\xac\x24")))
		return try_caller(stepper, caller_without_frame(stepper, blob->frame_size - WORD));
	return false;
}

static bool step_out_of_whole(struct stepper *stepper, const struct code_blob *blob, bool is_sure)
{
	struct frame at = stepper->at;

	if (is_sure && blob->frame_size) {
		stepper->at = caller_at(stepper, at.sp + blob->frame_size);
		return true;
	}
	for (size_t pushed = 0; blob->frame_size && pushed <= MOST_PUSHED_ARGUMENTS; pushed++) {
		if (try_caller(stepper, caller_at(stepper, at.sp + blob->frame_size + pushed * WORD)))
			return true;
		stepper->has_guessed = true;
	}
	return false;
}

/*
 * Code that may have replaced other code since the stack was taken has to fit the stack. If code is known to
 * have been freed meanwhile, the right size of frame is not enough.
 */
static bool step_compiled(struct stepper *stepper, const struct code_blob *blob)
{
	struct java_walk *java = stepper->java;
	struct frame at = stepper->at;
	uint64_t pc = at.is_interrupted ? at.pc + 1 : original_pc(stepper, blob, &at);
	bool is_call = !at.is_interrupted && (blob->kind != BLOB_COMPILED || java_scopes_have_call(blob, pc));
	bool is_old = code_blob_is_older(java, blob),
	     may_fit = is_call || at.is_interrupted || at.called_stub;
	bool is_partial = at.is_interrupted && step_out_of_partial(stepper, blob);
	bool has_caller = is_partial || (may_fit && step_out_of_whole(stepper, blob, is_call && is_old));
	bool fits = has_caller && (is_call || (!java->is_gone && java->time >= java->jvm->code_freed_until));

	if (!may_fit || !(is_old || fits))
		java_methods_add_frame(java, NULL, -1, false);
	else if (is_partial || pc <= blob->frame_complete)
		java_methods_add_frame(java, java_methods_find(java, blob->method), -1, false);
	else
		java_scopes_add_frames(java, blob, pc, is_call);
	return has_caller;
}

/* Most stubs keep a frame pointer. Native code calls a few of them. */
static bool step_by_frame_pointer(struct stepper *stepper)
{
	struct frame at = stepper->at, caller = from_stub(caller_at(stepper, at.fp + 2 * WORD));

	if (!is_near_above(at.fp, at.sp) || interpreted_method(stepper, &at))
		return false;
	if (jvm_code_heap(stepper->java->jvm, caller.pc))
		return try_caller(stepper, caller);
	/* The stub of a method's entry barrier pushes -1 before it makes its frame. */
	if (caller.pc == UINT64_MAX) {
		caller.pc = word_at(stepper, caller.sp);
		caller.sp += WORD;
		return try_caller(stepper, caller);
	}
	stepper->at = caller;
	return address_space_find(stepper->java->walk->space, caller.pc);
}

static bool step_stub(struct stepper *stepper, const struct code_blob *blob)
{
	struct frame at = stepper->at;
	uint8_t opcode = at.is_interrupted ? (uint8_t)jvm_number(stepper->java, at.pc, 1) : 0;
	bool has_frame = blob->frame_size && opcode != PUSH_RBP && opcode != RET;

	add_stub_frame(stepper->java, blob);
	if (has_frame && try_caller(stepper, from_stub(caller_at(stepper, at.sp + blob->frame_size))))
		return true;
	stepper->has_guessed = true;
	if (at.is_interrupted && strstr(blob->name, "adapters") && step_between_methods(stepper))
		return true;
	if (at.is_interrupted && !has_frame &&
	    try_caller(stepper, from_stub(caller_without_frame(stepper, 0))))
		return true;
	if (step_by_frame_pointer(stepper))
		return true;
	stepper->at = at;
	for (size_t pushed = 0; pushed <= MOST_PUSHED_WORDS; pushed++)
		if (try_caller(stepper, from_stub(caller_without_frame(stepper, pushed * WORD))))
			return true;
	return false;
}

static bool step(struct stepper *stepper)
{
	struct java_walk *java = stepper->java;

	/* The JVM calls all Java code from this stub. */
	if (stepper->at.pc == java->jvm->call_stub_return) {
		bool has_frame = stepper->at.fp > stepper->at.sp;

		stepper->at = caller_at(stepper, stepper->at.fp + 2 * WORD);
		return has_frame;
	}

	const struct code_blob *blob = code_blobs_find(java, stepper->at.pc - !stepper->at.is_interrupted);

	if (!blob) {
		java_methods_add_frame(java, NULL, -1, false);
		stepper->failure = ENDING_NO_MEMORY;
		return false;
	}
	if (blob->kind == BLOB_INTERPRETER)
		return step_interpreted(stepper, blob);
	return blob->kind == BLOB_STUB ? step_stub(stepper, blob) : step_compiled(stepper, blob);
}

bool java_frames_walk(struct java_walk *java)
{
	struct unwind_state *state = &java->walk->state;
	struct frame_list *list = java->walk->list;
	struct stepper stepper = { .java = java,
				   .registers = state->registers,
				   .at = { state->pc, state->registers[REGISTER_SP],
					   state->registers[REGISTER_FP],
					   .is_interrupted = !state->at_return_address, .called_stub = true },
				   .failure = ENDING_NO_TABLE };
	size_t sure_depth = list->depth;
	bool has_caller = true;

	for (size_t steps = 0; has_caller && !list->is_full && jvm_code_heap(java->jvm, stepper.at.pc);
	     steps++) {
		bool had_guessed = stepper.has_guessed;

		has_caller = steps < STACK_DEPTH_LIMIT && step(&stepper);
		sure_depth = had_guessed ? sure_depth : list->depth;
	}
	if (!has_caller || !address_space_find(java->walk->space, stepper.at.pc)) {
		/* A guess that leads nowhere was wrong, and so are the frames that came of it. */
		if (!list->is_full && stepper.failure != ENDING_TOO_DEEP)
			list->depth = sure_depth;
		state->ending = stepper.failure;
		return false;
	}
	state->pc = state->registers[REGISTER_RETURN] = stepper.at.pc;
	state->registers[REGISTER_SP] = stepper.at.sp;
	state->registers[REGISTER_FP] = stepper.at.fp;
	state->at_return_address = true;
	state->used_frame_pointer = false;
	return true;
}
