#include "symbols/unwinder.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "symbols/runtime.h"

static const struct runtime *const runtimes[RUNTIME_COUNT] = {
#define RUNTIME(name) &name##_runtime,
#include "symbols/runtime_rows.inc"
#undef RUNTIME
};

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (text_starts_with(name, *prefixes))
			return true;
	return false;
}

static bool is_our_handler(const char *name)
{
	return starts_with_any(name, (const char *[]){ "bpf_", "__bpf_", "__traceiter_", "trace_", NULL });
}

/* Beyond an interrupt's entry lies the interrupted code, which woke nobody. */
static bool enters_interrupt(const char *name)
{
	return starts_with_any(name, (const char *[]){ "asm_sysvec_", "asm_common_interrupt", "el1h_64_irq",
						       "el0t_64_irq", "gic_handle_irq", "handle_softirqs",
						       "__do_softirq", "__softirqentry_text_start", NULL });
}

/* Returns whether the kernel may have had more frames than it gave. */
static bool add_kernel_frames(struct unwinder *unwinder, const struct stack_record *record)
{
	size_t count = MIN((size_t)MAX(record->kernel_size, 0) / sizeof(*record->kernel), KERNEL_FRAME_LIMIT);

	/* Addresses would give away the layout that the kernel is hiding. */
	if (count && !unwinder->kernel->count) {
		frame_list_add(&unwinder->list, frame_named(KERNEL_FILE, KERNEL_FILE));
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		bool is_exact = i == 0 && record->header.kind == STACK_RECORD_CPU;
		const struct symbol *symbol = symbols_find(unwinder->kernel, record->kernel[i] - !is_exact);
		const char *name = symbol ? symbol_name(unwinder->kernel, symbol) : "[unknown]";

		if (record->header.kind == STACK_RECORD_WAKER && !unwinder->list.depth &&
		    (!symbol || is_our_handler(name)))
			continue;
		frame_list_add(&unwinder->list, frame_named(name, KERNEL_FILE));
		if (record->flags & STACK_IN_INTERRUPT && enters_interrupt(name))
			return false;
	}
	return count && count >= MIN(unwinder->kernel_frame_limit, KERNEL_FRAME_LIMIT);
}

static struct stack_frame native_frame(struct walk *walk, const char *name, const char *build_id,
				       uint64_t address)
{
	const char *path = walk->vma->dso->path;

	if (!*name)
		name = frame_list_text(walk->list, "%.64s+0x%" PRIx64, basename(path), address);
	return (struct stack_frame){ .name = name, .file = path, .build_id = build_id, .address = address };
}

/* An inlined function has no address of its own. */
static void add_native_frames(struct walk *walk, const struct pc_info *info)
{
	struct stack_frame function =
		native_frame(walk, info->name, walk->image->build_id.text, info->function);

	ledger_add(walk_ledger(walk), LEFT_OUT_FUNCTION_NAME_ENDS, walk->image->cut_names);
	walk->image->cut_names = 0;
	if (!info->frame_count)
		frame_list_add(walk->list, function);
	for (const struct source_frame *place = info->frames; place < info->frames + info->frame_count;
	     place++) {
		struct stack_frame frame = function;

		frame.source = place->source;
		frame.line = place->line;
		if (place->name) {
			frame.name = place->name;
			frame.address = 0;
			frame.is_inlined = true;
		}
		frame_list_add(walk->list, frame);
	}
}

/*
 * makecontext() has its coroutine return to the first byte of a function, which no call precedes. Returns
 * that function, or NULL.
 */
static const struct pc_info *find_context_entry(struct walk *walk)
{
	bool follows_padding = !walk->info->row && !walk->state.used_frame_pointer &&
			       text_starts_with(basename(walk->vma->dso->path), "libc.so.6");

	if (!walk->state.at_return_address || !(follows_padding || walk->info->precedes_symbol))
		return NULL;

	const struct pc_info *next = elf_image_find_pc_info(walk->image, walk->offset + 1);

	if (!next || !next->row || next->row->is_signal_frame)
		return NULL;
	return follows_padding || strcmp(next->name, "__start_context") == 0 ||
			       strcmp(next->name, "__startcontext") == 0
		       ? next
		       : NULL;
}

static bool step_natively(struct walk *walk)
{
	struct unwind_state *state = &walk->state;
	const struct pc_info *info = walk->info;

	/* This code's frame pointer may be any number, and following it could skip callers unnoticed. */
	if (!info) {
		frame_list_add(
			walk->list,
			native_frame(walk, "", dso_build_id(walk->vma->dso, walk->vma->time), walk->offset));
		state->ending = ENDING_NO_FILE;
		return false;
	}

	const struct pc_info *entry = find_context_entry(walk), *named = entry;
	const struct unwind_row *row =
		info->row || info->is_stub
			? info->row
			: elf_image_infer_row(walk->image, walk->offset, state->at_return_address);

	/* A signal's handler, too, returns to the first byte of a function. */
	if (row && row->is_signal_frame && state->at_return_address)
		named = elf_image_find_pc_info(walk->image, walk->offset + 1);
	add_native_frames(walk, named ? named : info);
	/* The loader's entry has no table. */
	if (info->is_entry || entry) {
		state->ending = ENDING_WHOLE;
		return false;
	}
	if (row)
		return unwind_by_row(state, row, walk->copy);
	return info->is_stub ? unwind_stub(state, walk->copy) : unwind_by_frame_pointer(state, walk->copy);
}

/* Returns 0 unless the thread slept in futex(). On arm64 it can be stale, so the sleep's facts must agree. */
static uint64_t futex_of(const struct stack_record *record)
{
	return record->header.kind == STACK_RECORD_OFFCPU && record->registers[WORD_SYSCALL] == SYS_futex
		       ? record->registers[WORD_FIRST_ARGUMENT]
		       : 0;
}

/*
 * Only mappings of code are known, so a futex is looked for in the files that the stack passes through. Go's
 * threads each sleep on their own, which names no lock.
 */
static void find_variable(struct walk *walk)
{
	uint64_t futex = futex_of(walk->record), in_file;

	if (!futex || walk->list->variable || !walk->info || walk->image->go ||
	    !elf_image_address_of(walk->image, walk->offset, &in_file))
		return;

	const struct symbol *variable = symbols_find(&walk->image->variables, futex - (walk->pc - in_file));
	const char *name = variable ? symbol_name(&walk->image->variables, variable) : NULL;
	SCOPED(free) char *plain = name ? symbol_demangle(name) : NULL;

	if (name)
		walk->list->variable =
			frame_list_text(walk->list, "%.*s", SYMBOL_NAME_LIMIT, plain ? plain : name);
}

/* Adds the frames of the place that the walk is at. Returns whether it has a caller. */
static bool step(struct walk *walk)
{
	if (!walk_locate(walk)) {
		walk->state.ending = walk->space->is_whole ? ENDING_NO_TABLE : ENDING_NO_FILE;
		return false;
	}
	find_variable(walk);
	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		enum runtime_step result = runtimes[i]->step(walk, &walk->space->runtimes[i]);

		if (result != STEP_DECLINED)
			return result == STEP_TO_CALLER;
	}
	return step_natively(walk);
}

static enum stack_ending add_user_frames(struct unwinder *unwinder, const struct stack_record *record,
					 const struct stack_copy *copy)
{
	struct walk walk = {
		.record = record, .copy = copy, .spaces = &unwinder->spaces, .list = &unwinder->list
	};

	if (record->flags & STACK_USER_WITHHELD)
		return ENDING_NOT_CHOSEN;
	/* io_uring's workers have an address space and no user code. */
	if (!(record->flags & STACK_HAS_USER_PART) || !record->registers[WORD_PC])
		return record->kernel_size > 0 ? ENDING_WHOLE : ENDING_NO_MEMORY;
	if (!unwind_begin(&walk.state, (const uint64_t *)record->registers))
		return ENDING_NO_TABLE;
	walk.space = address_spaces_get(&unwinder->spaces, record->local_pid, record->local_tid);
	if (!walk.space)
		return ENDING_NO_FILE;
	for (size_t steps = 0; !walk.list->is_full && step(&walk); steps++)
		walk.list->is_full |= steps == STACK_DEPTH_LIMIT;
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		if (runtimes[i]->finish && walk.space->runtimes[i])
			runtimes[i]->finish(&walk, walk.space->runtimes[i]);
	return walk.list->is_full ? ENDING_TOO_DEEP : walk.state.ending;
}

struct stack *unwinder_run(struct unwinder *unwinder, const struct stack_record *record,
			   const struct stack_copy *copy)
{
	struct stack header = {
		.start = record->header.time,
		.pid = record->flags & STACK_IN_INTERRUPT ? 0 : record->pid,
		.wakee = record->wakee,
		.kind = (enum stack_kind)record->header.kind,
		.io_wait = record->flags & STACK_IO_WAIT,
	};

	address_spaces_advance(&unwinder->spaces, record->header.time);
	frame_list_clear(&unwinder->list);
	ledger_add(unwinder->spaces.dso_cache.calls.ledger, LEFT_OUT_KERNEL_FRAMES, record->kernel_size < 0);

	bool is_cut = add_kernel_frames(unwinder, record);

	header.ending = add_user_frames(unwinder, record, copy);
	if (is_cut && header.ending == ENDING_WHOLE)
		header.ending = ENDING_TOO_DEEP;
	header.depth = unwinder->list.depth;
	header.variable = unwinder->list.variable;

	char remark[64];

	if (header.ending != ENDING_WHOLE) {
		snprintf(remark, sizeof(remark), "[incomplete: %s]", stack_ending_name(header.ending));
		unwinder->list.frames[header.depth++] = frame_named(remark, "");
	}
	return stack_new(&header, unwinder->list.frames);
}
