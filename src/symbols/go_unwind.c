#include "symbols/go_unwind.h"

#include <string.h>

#include "base/text.h"

enum {
	WORD = sizeof(uint64_t)
};

static bool is_called(const struct go_frame *frame, const char *name)
{
	return strcmp(frame->place.function.name, name) == 0;
}

static bool end_with(struct walk *walk, enum stack_ending ending)
{
	walk->state.ending = ending;
	return false;
}

static bool read_word(struct walk *walk, uint64_t address, uint64_t *word)
{
	enum stack_ending failure = unwind_read_word(walk->copy, address, word);

	return !failure || end_with(walk, failure);
}

/* Finds the frame at an address of the process, if that is Go code of the same file. */
static bool find_frame(const struct walk *walk, const struct go_frame *near, uint64_t pc,
		       struct go_frame *out)
{
	out->place = near->place;
	out->place.address += pc - walk->pc;
	return go_table_find(out->place.table, out->place.address, &out->place.function) &&
	       go_table_frame_size(&out->place, &out->size);
}

static bool return_to(struct walk *walk, uint64_t pc, uint64_t sp)
{
	walk->state.registers[REGISTER_SP] = sp;
	walk->state.pc = pc;
	walk->state.at_return_address = true;
	walk->state.used_frame_pointer = false;
	return pc || end_with(walk, ENDING_NO_TABLE);
}

/* Returns 0 unless the goroutine's stack was copied beside the system stack. */
static uint64_t goroutine_sp(const struct walk *walk)
{
	return walk->copy && walk->copy->other ? walk->copy->other_sp : 0;
}

/* A signal handler makes it look as if the interrupted instruction had called these. */
static bool is_injected(const struct go_frame *frame)
{
	return is_called(frame, "runtime.asyncPreempt") || is_called(frame, "runtime.sigpanic");
}

#ifdef __aarch64__

enum {
	INJECTED_FRAME_SIZE = 16
};

/* A function with no frame keeps its return address in a register. */
static bool leave(struct walk *walk, const struct go_frame *frame, uint64_t sp)
{
	uint64_t *registers = walk->state.registers, pc = registers[REGISTER_RETURN];

	if (frame->size < 0 || (!frame->size && walk->state.at_return_address))
		return end_with(walk, ENDING_NO_TABLE);
	if (frame->size && !read_word(walk, sp, &pc))
		return false;
	if (frame->size)
		unwind_read_word(walk->copy, sp - WORD, &registers[REGISTER_FP]);
	sp += (uint64_t)frame->size;
	if (!is_injected(frame))
		return return_to(walk, pc, sp);
	return read_word(walk, sp, &registers[REGISTER_RETURN]) &&
	       return_to(walk, pc, sp + INJECTED_FRAME_SIZE);
}

/* asmcgocall keeps the goroutine and its stack pointer at the top, and no goroutine if it stayed put. */
static bool leave_switch(struct walk *walk, const struct go_frame *frame)
{
	uint64_t sp = walk->state.registers[REGISTER_SP], goroutine = 1;

	if (!walk->state.at_return_address ||
	    !(is_called(frame, "runtime.systemstack") ||
	      (is_called(frame, "runtime.asmcgocall") && read_word(walk, sp, &goroutine))))
		return end_with(walk, ENDING_NO_TABLE);
	if (!goroutine)
		return read_word(walk, sp + WORD, &sp) && leave(walk, frame, sp);
	return goroutine_sp(walk) ? leave(walk, frame, goroutine_sp(walk)) : end_with(walk, ENDING_NO_MEMORY);
}

static bool leave_morestack(struct walk *walk)
{
	return end_with(walk, ENDING_NO_TABLE);
}

#else

enum {
	/* A function that calls vfork() has taken its return address off the stack, and into r12. */
	REGISTER_VFORK_RETURN = 12,
	/* Up to Go 1.20, asmcgocall keeps the stack pointer here when it stays on the system stack. */
	SLOT_OF_SP = 40
};

static bool leave(struct walk *walk, const struct go_frame *frame, uint64_t sp)
{
	uint64_t *registers = walk->state.registers, slot = sp + (uint64_t)frame->size, pc;

	if (frame->size < 0)
		return text_starts_with(frame->place.function.name, "syscall.rawVfork")
			       ? return_to(walk, registers[REGISTER_VFORK_RETURN], sp)
			       : end_with(walk, ENDING_NO_TABLE);
	if (!read_word(walk, slot, &pc))
		return false;
	/* The register is still the caller's in a prologue. C frames further up may need it. */
	if (frame->size && (walk->state.at_return_address || registers[REGISTER_FP] == slot - WORD))
		unwind_read_word(walk->copy, slot - WORD, &registers[REGISTER_FP]);
	return return_to(walk, pc, slot + WORD);
}

/* Stacks are full of stale return addresses. The live one is followed by the frame that the register has. */
static bool lies_below_frame_pointer(const struct walk *walk, const struct go_frame *frame, uint64_t sp)
{
	uint64_t slot = sp + (uint64_t)frame->size, pc;
	struct go_frame caller;

	return !unwind_read_word(walk->copy, slot, &pc) && find_frame(walk, frame, pc - 1, &caller) &&
	       caller.size > 0 && walk->state.registers[REGISTER_FP] == slot + (uint64_t)caller.size;
}

/* These functions change the stack pointer, but never the frame pointer. */
static bool leave_switch(struct walk *walk, const struct go_frame *frame)
{
	uint64_t fp = walk->state.registers[REGISTER_FP];
	uint64_t places[] = { walk->state.registers[REGISTER_SP], goroutine_sp(walk), 0 };
	struct go_frame caller;

	unwind_read_word(walk->copy, places[0] + SLOT_OF_SP, &places[2]);
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (lies_below_frame_pointer(walk, frame, places[i]))
			return leave(walk, frame, places[i]);
	if (frame->size <= 0)
		return end_with(walk, goroutine_sp(walk) ? ENDING_NO_TABLE : ENDING_NO_MEMORY);
	return leave(walk, frame, fp + WORD - (uint64_t)frame->size) &&
	       (find_frame(walk, frame, walk->state.pc - 1, &caller) || end_with(walk, ENDING_NO_TABLE));
}

/* The goroutine was left as if morestack had returned. */
static bool leave_morestack(struct walk *walk)
{
	if (!goroutine_sp(walk) || !walk->state.at_return_address)
		return end_with(walk, ENDING_NO_MEMORY);
	return return_to(walk, walk->copy->other_pc, goroutine_sp(walk));
}

#endif

/* From these on, the thread no longer works for the goroutine that it came from, and may have another. */
static bool has_left_goroutine(const struct frame_list *list)
{
	for (const struct stack_frame *frame = list->frames; frame < list->frames + list->depth; frame++)
		if (strcmp(frame->name, "runtime.goschedImpl") == 0 ||
		    strcmp(frame->name, "runtime.preemptPark") == 0)
			return true;
	return false;
}

/* A callback from C returns to a stand-in for the C frames, at an address that follows no call. */
static bool leave_callback(struct walk *walk, const struct go_frame *frame)
{
	struct go_frame caller;

	if (!leave(walk, frame, walk->state.registers[REGISTER_SP]))
		return false;
	if (!find_frame(walk, frame, walk->state.pc, &caller) ||
	    !is_called(&caller, "runtime.systemstack_switch"))
		return true;
	frame_list_add(walk->list, frame_named("[C code]", walk->vma->dso->path));
	return leave(walk, &caller, walk->state.registers[REGISTER_SP]);
}

bool go_unwind(struct walk *walk, const struct go_frame *frame)
{
	uint8_t flags = frame->place.function.flags;

	/* The scheduler starts afresh at mcall. A signal handler has a stack of its own. */
	if (flags & GO_TOP_FRAME || is_called(frame, "runtime.mcall") ||
	    text_starts_with(frame->place.function.name, "runtime.sigreturn"))
		return end_with(walk, ENDING_WHOLE);
	if (is_called(frame, "runtime.morestack"))
		return has_left_goroutine(walk->list) ? end_with(walk, ENDING_WHOLE) : leave_morestack(walk);
	if (is_called(frame, "runtime.cgocallback") && frame->size)
		return leave_callback(walk, frame);
	if (flags & GO_WRITES_SP)
		return leave_switch(walk, frame);
	if (!leave(walk, frame, walk->state.registers[REGISTER_SP]))
		return false;
	walk->state.at_return_address = !is_injected(frame);
	return true;
}
