#include "symbols/x86_code.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "symbols/x86_instruction.h"

enum {
	MOST_INSTRUCTIONS = 4096,
	MOST_BRANCHES = 256,
	WORD = 8,
	/* Where the kernel's signal frame has these registers, from the stack pointer after the handler's
	 * return. */
	SIGNAL_RBP = 120,
	SIGNAL_RSP = 160,
	SIGNAL_RIP = 168
};

/* An address on the stack, by what rsp or rbp held where the search began. */
struct place {
	enum {
		UNKNOWN,
		FROM_SP,
		FROM_FP
	} base;
	int64_t offset;
};

/* One way that the code can go. */
struct path {
	uint64_t pc;
	struct place sp;
	struct place fp;
	struct place saved_fp; /* Where the caller's rbp is; UNKNOWN if it is still in the register. */
	bool has_pushed_fp;    /* What is popped from now on is no longer from before the search. */
	struct place at_call;  /* The highest stack pointer at any call. */
};

struct search {
	const struct x86_code *code;
	struct path paths[MOST_BRANCHES]; /* Each target of a branch is followed once. */
	size_t path_count;
	size_t instructions;
	struct path result; /* It has reached a return, unless its stack pointer is unknown. */
	bool is_in_doubt;
};

static struct place moved(struct place place, int64_t distance)
{
	return (struct place){ place.base, place.offset + distance };
}

static void add_path(struct search *search, struct path path, int64_t distance)
{
	path.pc += (uint64_t)distance;
	for (size_t i = 0; i < search->path_count; i++)
		if (search->paths[i].pc == path.pc)
			return;
	if (search->path_count < MOST_BRANCHES)
		search->paths[search->path_count++] = path;
}

/*
 * A call that never returns can be followed by another function, whose return would seem to be ours. The
 * stack would then be just as deep as at that call, whereas a caller has at least aligned it.
 */
static void note_return(struct search *search, const struct path *path)
{
	const struct place *known = &search->result.sp;

	if (path->sp.base == UNKNOWN || (path->sp.base == FROM_SP && path->sp.offset < 0) ||
	    (path->at_call.base == path->sp.base && path->sp.offset <= path->at_call.offset))
		return;
	search->is_in_doubt |= known->base == path->sp.base && known->offset != path->sp.offset;
	if (known->base == UNKNOWN)
		search->result = *path;
}

static void pop(struct path *path, unsigned target)
{
	if (target == X86_RBP && !path->has_pushed_fp)
		path->saved_fp = path->sp;
	if (target == X86_RBP)
		path->fp.base = UNKNOWN;
	path->sp = target == X86_RSP ? (struct place){ 0 } : moved(path->sp, WORD);
}

static struct place value_of(const struct path *path, unsigned source)
{
	return source == X86_RSP ? path->sp : source == X86_RBP ? path->fp : (struct place){ 0 };
}

/* Follows the moves and sums that can change rsp or rbp. */
static void assign(struct path *path, const struct x86_instruction *in)
{
	unsigned direct = in->is_in_memory ? X86_NO_REGISTER : in->rm, target = direct;
	struct place value = { 0 };

	if (in->opcode == 0x81 || in->opcode == 0x83) {
		target = in->reg == 7 ? X86_NO_REGISTER : direct; /* cmp */
		if (in->reg == 0 || in->reg == 5)		  /* add and sub */
			value = moved(value_of(path, direct), in->reg ? -in->immediate : in->immediate);
	} else if (in->opcode == 0x89) { /* mov */
		value = value_of(path, in->reg);
	} else if (in->opcode == 0x8b || in->opcode == 0x8d) { /* mov and lea */
		target = in->reg;
		value = in->opcode == 0x8b ? value_of(path, direct)
					   : moved(value_of(path, in->rm), in->displacement);
	} else if (in->opcode < 0x38 && in->opcode % 8 == 3) { /* The other arithmetic, in both directions. */
		target = in->reg;
	} else if (in->opcode >= 0x38 || in->opcode % 8 != 1) {
		return;
	}
	value.base = in->is_wide ? value.base : UNKNOWN;
	if (target == X86_RSP)
		path->sp = value;
	else if (target == X86_RBP)
		path->fp = value;
}

/* Opcode 0xff is a group, of which `reg` chooses one. Returns the opcode of an instruction with its effect.
 */
static unsigned plain_opcode(const struct x86_instruction *in)
{
	static const unsigned alike[8] = { 0x90, 0x90, 0xe8, 0xf4, 0xf4, 0xf4, 0x68, 0xf4 };

	return in->opcode == 0xff ? alike[in->reg % 8] : in->opcode;
}

/* Returns whether the path goes on to the next instruction. */
static bool execute(struct search *search, struct path *path, const struct x86_instruction *in)
{
	switch (plain_opcode(in)) {
	case 0x50 ... 0x57: /* push */
		path->has_pushed_fp |= in->rm == X86_RBP;
		/* fall through */
	case 0x68:
	case 0x6a:
	case 0x9c:
		path->sp = moved(path->sp, -WORD);
		return true;
	case 0x58 ... 0x5f: /* pop */
		pop(path, in->rm);
		return true;
	case 0x8f:
	case 0x9d:
		pop(path, X86_NO_REGISTER);
		return true;
	case 0xc9: /* leave */
		path->sp = path->fp;
		pop(path, X86_RBP);
		return true;
	case 0xe8: /* call */
		if (path->at_call.base == UNKNOWN ||
		    (path->at_call.base == path->sp.base && path->at_call.offset < path->sp.offset))
			path->at_call = path->sp;
		return true;
	case 0x70 ... 0x7f: /* Conditional jumps. */
	case 0xe0 ... 0xe3:
	case X86_ESCAPE + 0x80 ... X86_ESCAPE + 0x8f:
		add_path(search, *path, in->immediate);
		return true;
	case 0xe9: /* jmp */
	case 0xeb:
		add_path(search, *path, in->immediate);
		return false;
	case 0xc3: /* ret */
		note_return(search, path);
		return false;
	case 0xf4: /* hlt, or a jump whose target is unknown. */
		return false;
	default:
		assign(path, in);
		return true;
	}
}

static void follow(struct search *search, struct path path)
{
	const struct x86_code *code = search->code;
	struct x86_instruction instruction;

	do {
		uint64_t offset = path.pc - code->address;

		if (offset >= code->size || ++search->instructions > MOST_INSTRUCTIONS ||
		    !x86_decode(code->bytes + offset, code->size - offset, &instruction))
			return;
		path.pc += instruction.size;
	} while (execute(search, &path, &instruction));
}

static bool has_code(const struct x86_code *code, uint64_t address, const char *bytes, size_t size)
{
	uint64_t offset = address - code->address;

	return offset < code->size && size <= code->size - offset &&
	       memcmp(code->bytes + offset, bytes, size) == 0;
}

#define HAS_CODE(code, address, bytes) has_code(code, address, bytes, sizeof(bytes) - 1)

/* A thread's first function calls through a pointer, and passes the result to a call that never returns. */
static bool ends_thread(const struct x86_code *code, uint64_t return_address)
{
	return (HAS_CODE(code, return_address - 2, "\xff") || HAS_CODE(code, return_address - 3, "\xff")) &&
	       !HAS_CODE(code, return_address - 5, "\xe8") &&
	       (HAS_CODE(code, return_address, "\x89\xc7\xe8") ||
		HAS_CODE(code, return_address, "\x48\x89\xc7\xe8") ||
		HAS_CODE(code, return_address, "\x48\x63\xf8\xe8"));
}

static void add_rule(struct unwind_row *row, uint8_t target, struct place place, bool is_in_memory)
{
	row->ops[row->count++] = (struct unwind_op){ place.offset, DW_OP_bregx,
						     place.base == FROM_SP ? REGISTER_SP : REGISTER_FP,
						     is_in_memory ? TARGET_NONE : target };
	if (is_in_memory)
		row->ops[row->count++] = (struct unwind_op){ .atom = DW_OP_deref, .target = target };
}

/* Returns false if the code does not tell. */
static bool fill_row(struct unwind_row *row, const struct x86_code *code, uint64_t address,
		     bool at_return_address)
{
	struct search search = { .code = code, .path_count = 1 };
	const struct path *found = &search.result;

	/* mov $15,%rax; syscall: the return from a signal's handler. */
	if (HAS_CODE(code, address, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05")) {
		add_rule(row, TARGET_CFA, (struct place){ FROM_SP, SIGNAL_RSP }, true);
		add_rule(row, REGISTER_FP, (struct place){ FROM_SP, SIGNAL_RBP }, true);
		add_rule(row, REGISTER_RETURN, (struct place){ FROM_SP, SIGNAL_RIP }, true);
		row->is_signal_frame = true;
		return true;
	}
	search.paths[0] = (struct path){ .pc = address,
					 .sp.base = FROM_SP,
					 .fp.base = FROM_FP,
					 .at_call.base = at_return_address ? FROM_SP : UNKNOWN };
	for (size_t i = 0; i < search.path_count; i++)
		follow(&search, search.paths[i]);
	if (found->sp.base == UNKNOWN) {
		row->is_outermost = at_return_address && ends_thread(code, address);
		return row->is_outermost;
	}
	add_rule(row, TARGET_CFA, moved(found->sp, WORD), false);
	if (found->saved_fp.base != UNKNOWN)
		add_rule(row, REGISTER_FP, found->saved_fp, true);
	add_rule(row, REGISTER_RETURN, found->sp, true);
	return !search.is_in_doubt;
}

struct unwind_row *x86_code_find_row(const struct x86_code *code, uint64_t address, bool at_return_address)
{
	enum {
		MOST_OPS = 6
	};
	SCOPED(free)
	struct unwind_row *row = address - code->address < code->size
					 ? calloc(1, sizeof(*row) + MOST_OPS * sizeof(*row->ops))
					 : NULL;

	return row && fill_row(row, code, address, at_return_address) ? MOVE(row) : NULL;
}
