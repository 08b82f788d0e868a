#include "symbols/python.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "symbols/python_layout.h"
#include "symbols/python_merge.h"
#include "symbols/runtime.h"

#define EVALUATION "_PyEval_EvalFrameDefault"

struct python {
	struct runtime_state state;
	enum python_build build;
	struct python_process process;
	uint64_t announced_at;
	uint64_t next_sleeper;
	struct native_steps steps; /* These are of the present walk. */
	bool lacks_steps;
};

static void free_python(struct runtime_state *state)
{
	free(((struct python *)state)->steps.items);
	free(state);
}

/* The process has that offset of the file at `pc`. */
static enum python_build build_of(const struct elf_image *image, uint64_t pc, uint64_t offset,
				  struct python_process *process)
{
	uint64_t address;

	if (!image || !image->data_symbols || !elf_image_address_of(image, offset, &address))
		return PYTHON_ABSENT;
	return python_layout_find(image->data_symbols, pc - address, process);
}

static void announce(const struct address_spaces *spaces, int32_t pid, const struct python_process *process)
{
	if (spaces->announce_python)
		spaces->announce_python(spaces->context, pid, process);
}

void python_note_mapping(struct address_spaces *spaces, struct mapped_file place, struct vma *vma)
{
	const char *name = vma->dso ? basename(vma->dso->path) : "";
	struct python_process process;

	if (!text_starts_with(name, "python") && !text_starts_with(name, "libpython"))
		return;

	const struct elf_image *image =
		dso_cache_image(&spaces->dso_cache, &vma->dso, place, &vma->retry_after);

	/* A mapping starts and ends on a page, so its middle is the surest to be code. */
	uint64_t middle = (vma->end - vma->start) / 2;

	if (build_of(image, vma->start + middle, vma->offset + middle, &process) == PYTHON_KNOWN)
		announce(spaces, place.pid, &process);
}

void python_note_process(struct address_spaces *spaces, int32_t pid, struct address_space *space)
{
	for (size_t i = 0; space && i < space->count; i++) {
		struct vma *vma = &space->vmas[i];
		struct mapped_file place = { pid, pid, .start = vma->start, .end = vma->end,
					     .time = vma->time };

		python_note_mapping(spaces, place, vma);
	}
}

static enum native_role role_of(const char *name)
{
	static const char *const callers[] = { "ectorcall",  "cfunction_",    "PyObject_Call",
					       "MakeTpCall", "call_function", "do_call_core" };

	if (!*name)
		return NATIVE_UNNAMED;
	if (text_starts_with(name, EVALUATION))
		return NATIVE_EVALUATES;
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		if (strstr(name, callers[i]))
			return NATIVE_CALLS;
	return NATIVE_NAMED;
}

static enum runtime_step step(struct walk *walk, struct runtime_state **state)
{
	struct python_process process;
	enum python_build build =
		walk->info ? build_of(walk->image, walk->pc, walk->offset, &process) : PYTHON_ABSENT;
	struct python *python = (struct python *)*state;

	if (!python && (build || (walk->copy && walk->copy->python)) &&
	    (python = calloc(1, sizeof(*python)))) {
		python->state.free = free_python;
		*state = &python->state;
	}
	if (!python)
		return STEP_DECLINED;
	if (build && !python->build) {
		ledger_add(walk_ledger(walk), LEFT_OUT_PYTHON_VERSIONS, build == PYTHON_UNKNOWN_VERSION);
		ledger_add(walk_ledger(walk), LEFT_OUT_PYTHON_FREE_THREADED, build == PYTHON_FREE_THREADED);
		python->build = build;
	}
	if (build == PYTHON_KNOWN)
		python->process = process;

	struct native_steps *steps = &python->steps;

	if (ARRAY_RESERVE(steps->items, steps->capacity, steps->count + 1))
		steps->items[steps->count++] =
			(struct native_step){ walk->state.registers[REGISTER_SP], (uint32_t)walk->list->depth,
					      build == PYTHON_KNOWN ? role_of(walk->info->name)
								    : NATIVE_FOREIGN };
	else
		python->lacks_steps = true;
	return STEP_DECLINED;
}

static size_t count_evaluations(const struct native_steps *steps)
{
	size_t count = 0;

	for (size_t i = 0; i < steps->count; i++)
		count += steps->items[i].role == NATIVE_EVALUATES;
	return count;
}

static void finish(struct walk *walk, struct runtime_state *state)
{
	struct python *python = (struct python *)state;
	const struct python_stack *stack = walk->copy ? walk->copy->python : NULL;
	size_t evaluations = count_evaluations(&python->steps);
	struct python_stack read = { 0 };
	bool is_named = false;

	if (python->process.runtime && walk->record->flags & STACK_STILL_ASLEEP) {
		python_stack_read(&read, walk, &python->process, &python->next_sleeper);
		stack = &read;
	}
	if (stack && !python->lacks_steps)
		is_named =
			python_merge(walk, stack, &python->steps) && (stack->frame_count || evaluations < 2);
	/*
	 * BPF did not know the process, or knew it by the program before an exec. A stack from before the
	 * last announcement says nothing new.
	 */
	if ((!stack || !stack->frame_count) && walk->copy && python->process.runtime &&
	    walk->record->header.time > python->announced_at) {
		announce(walk->spaces, walk->record->local_pid, &python->process);
		python->announced_at = clock_kernel_ns(walk->spaces->dso_cache.clock_offset);
	}
	ledger_add(walk_ledger(walk), LEFT_OUT_PYTHON_STACKS, !is_named && (evaluations || stack));
	python_stack_release(&read);
	python->steps.count = 0;
	python->lacks_steps = false;
}

const struct runtime python_runtime = { .step = step, .finish = finish };
