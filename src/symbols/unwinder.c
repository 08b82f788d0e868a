#include "symbols/unwinder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

#define JIT_FILE "[jit]"
#define JIT_RETRY_TIME (200 * NS_PER_MS)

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

static void add_frame(struct unwinder *unwinder, struct stack_frame frame)
{
	unwinder->frames[unwinder->depth++] = frame;
}

PRINTF_LIKE(2) static const char *make_name(struct unwinder *unwinder, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(unwinder->made_names[unwinder->depth], MADE_NAME_SIZE, format, args);
	va_end(args);
	return unwinder->made_names[unwinder->depth];
}

/* Returns whether the kernel may have had more frames than it gave. */
static bool add_kernel_frames(struct unwinder *unwinder, const struct stack_record *record)
{
	size_t count = MIN((size_t)MAX(record->kernel_size, 0) / sizeof(*record->kernel), KERNEL_FRAME_LIMIT);

	/* Addresses would give away the layout that the kernel is hiding. */
	if (count && !unwinder->kernel->count) {
		add_frame(unwinder, (struct stack_frame){ KERNEL_FILE, KERNEL_FILE, "", 0 });
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		bool is_exact = i == 0 && record->header.kind == STACK_RECORD_CPU;
		const struct symbol *symbol = symbols_find(unwinder->kernel, record->kernel[i] - !is_exact);
		const char *name = symbol ? symbol_name(unwinder->kernel, symbol) : "[unknown]";

		if (record->header.kind == STACK_RECORD_WAKER && !unwinder->depth &&
		    (!symbol || is_our_handler(name)))
			continue;
		add_frame(unwinder, (struct stack_frame){ name, KERNEL_FILE, "", 0 });
		if (record->flags & STACK_IN_INTERRUPT && enters_interrupt(name))
			return false;
	}
	return count && count >= MIN(unwinder->kernel_frame_limit, KERNEL_FRAME_LIMIT);
}

static const struct symbol *find_jit_symbol(struct unwinder *unwinder, struct address_space *space,
					    const struct stack_record *record, uint64_t pc, bool may_reload)
{
	struct dso_cache *cache = &unwinder->spaces.dso_cache;
	const struct symbol *symbol = symbols_find(&space->jit_symbols, pc);

	if (symbol || !may_reload || cache->now < space->jit_retry_after)
		return symbol;

	uint64_t began = clock_ns(CLOCK_MONOTONIC);
	SCOPED(free) char *text = NULL;
	enum text_result result =
		file_calls_read_perf_map(&cache->calls, record, &space->jit_map_size, &text);

	address_spaces_count_refusal(&unwinder->spaces, space, result);
	if (text) {
		symbols_release(&space->jit_symbols);

		size_t cut = symbols_add_jit_map(&space->jit_symbols, text);

		ledger_add(cache->calls.ledger, LEFT_OUT_FUNCTION_NAME_ENDS,
			   cut - MIN(cut, space->cut_jit_names));
		space->cut_jit_names = cut;
	}
	/* A large map that keeps growing must not take more than a hundredth of our time. */
	space->jit_retry_after = cache->now + MAX(JIT_RETRY_TIME, 100 * (clock_ns(CLOCK_MONOTONIC) - began));
	return symbols_find(&space->jit_symbols, pc);
}

struct walk {
	const struct stack_record *record;
	const struct stack_copy *copy;
	struct address_space *space;
	struct unwind_state state;
	bool uses_jit_names; /* Frames point into the JIT symbols, so those must not be reloaded. */
};

/* Adds a frame in anonymous memory, or in a file that cannot be read. Returns whether it has a caller. */
static bool step_without_image(struct unwinder *unwinder, struct walk *walk, const struct vma *vma,
			       uint64_t pc)
{
	const struct symbol *symbol =
		find_jit_symbol(unwinder, walk->space, walk->record, pc, !walk->uses_jit_names);
	const struct dso *dso = vma->dso;
	uint64_t offset = pc - vma->start + vma->offset;

	walk->uses_jit_names |= symbol != NULL;
	if (symbol || !dso) {
		add_frame(unwinder,
			  (struct stack_frame){ symbol ? symbol_name(&walk->space->jit_symbols, symbol)
						       : JIT_FILE,
						JIT_FILE, "", 0 });
		return unwind_by_frame_pointer(&walk->state, walk->copy);
	}
	/*
	 * The walk ends: this code's frame pointer may be any number, and following it could skip callers
	 * unnoticed.
	 */
	add_frame(unwinder,
		  (struct stack_frame){ make_name(unwinder, "%.64s+0x%" PRIx64, basename(dso->path), offset),
					dso->path, dso_build_id(dso, vma->time), offset });
	walk->state.ending = ENDING_NO_FILE;
	return false;
}

/* Adds the frame that the walk is at. Returns whether it has a caller. */
static bool step(struct unwinder *unwinder, struct walk *walk)
{
	struct unwind_state *state = &walk->state;
	uint64_t pc = state->pc - state->at_return_address;
	struct vma *vma = address_space_find(walk->space, pc);

	if (!vma) {
		state->ending = walk->space->is_whole ? ENDING_NO_TABLE : ENDING_NO_FILE;
		return false;
	}

	struct dso_cache *cache = &unwinder->spaces.dso_cache;
	struct mapped_file place = { .tid = walk->record->local_tid,
				     .pid = walk->record->local_pid,
				     .parent = walk->space->parent,
				     .time = vma->time,
				     .start = vma->start,
				     .end = vma->end };
	struct elf_image *image =
		vma->dso ? dso_cache_image(cache, &vma->dso, place, &vma->retry_after) : NULL;
	const struct dso *dso = vma->dso;
	const struct pc_info *info =
		image ? elf_image_find_pc_info(image, pc - vma->start + vma->offset) : NULL;

	if (!info)
		return step_without_image(unwinder, walk, vma, pc);
	ledger_add(cache->calls.ledger, LEFT_OUT_FUNCTION_NAME_ENDS, image->cut_names);
	image->cut_names = 0;
	add_frame(unwinder,
		  (struct stack_frame){ *info->name ? info->name
						    : make_name(unwinder, "%.64s+0x%" PRIx64,
								basename(dso->path), info->function),
					dso->path, image->build_id.text, info->function });
	/* The loader's entry has no table, and Go's runtime does not mark where its stacks end. */
	if (info->is_entry || strcmp(info->name, "runtime.goexit.abi0") == 0 ||
	    strcmp(info->name, "runtime.mstart.abi0") == 0) {
		state->ending = ENDING_WHOLE;
		return false;
	}
	if (info->row)
		return unwind_by_row(state, info->row, walk->copy);
	return info->is_stub ? unwind_stub(state, walk->copy) : unwind_by_frame_pointer(state, walk->copy);
}

static enum stack_ending add_user_frames(struct unwinder *unwinder, const struct stack_record *record,
					 const struct stack_copy *copy)
{
	struct walk walk = { .record = record, .copy = copy };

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
	while (step(unwinder, &walk))
		if (unwinder->depth == STACK_DEPTH_LIMIT - 1)
			return ENDING_TOO_DEEP;
	return walk.state.ending;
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
	unwinder->depth = 0;
	ledger_add(unwinder->spaces.dso_cache.calls.ledger, LEFT_OUT_KERNEL_FRAMES, record->kernel_size < 0);

	bool is_cut = add_kernel_frames(unwinder, record);

	header.ending = add_user_frames(unwinder, record, copy);
	if (is_cut && header.ending == ENDING_WHOLE)
		header.ending = ENDING_TOO_DEEP;
	if (header.ending != ENDING_WHOLE)
		add_frame(unwinder, (struct stack_frame){ make_name(unwinder, "[incomplete: %s]",
								    stack_ending_name(header.ending)),
							  "", "", 0 });
	header.depth = unwinder->depth;
	return stack_new(&header, unwinder->frames);
}
