#include "symbols/python_merge.h"

#include <string.h>
#include <sys/syscall.h>

enum {
	GIL_SIZE =
		208, /* It has two condition variables and two mutexes, whose futexes all lie in this much. */
};

struct merge {
	struct walk *walk;
	const struct python_stack *stack;
	const struct native_steps *steps;
	const struct python_frame *next; /* The innermost frame that is not yet in the list. */
	/*
	 * Before 3.11, this is how many more frames there are than evaluations. The innermost evaluation has
	 * none for a moment as it begins and ends, and throw() links in the generators that it passes without
	 * running them.
	 */
	ptrdiff_t extra_frames;
	bool has_placed;
	bool are_all_named;
};

static uint64_t size_of_step(const struct native_steps *steps, size_t index)
{
	return index + 1 < steps->count ? steps->items[index + 1].sp - steps->items[index].sp : 0;
}

/*
 * Before 3.11 each frame has an evaluating step of its own. The compiler moves that function's rare paths to
 * another, which a stripped file does not name, but which takes just as much stack. Returns how many there
 * are.
 */
static size_t find_evaluations(struct native_steps *steps, size_t frame_count)
{
	size_t count = 0;

	for (size_t i = 0; i < steps->count; i++) {
		if (steps->items[i].role != NATIVE_EVALUATES)
			continue;
		count++;
		steps->evaluation_size = MAX(steps->evaluation_size, size_of_step(steps, i));
	}
	for (size_t i = 0; i < steps->count && count < frame_count && steps->evaluation_size; i++) {
		if (steps->items[i].role == NATIVE_UNNAMED &&
		    size_of_step(steps, i) == steps->evaluation_size) {
			steps->items[i].role = NATIVE_EVALUATES;
			count++;
		}
	}
	return count;
}

static const struct python_frame *last_frame_by_count(struct merge *merge)
{
	const struct python_frame *frame = merge->extra_frames == -1 ? NULL : merge->next;

	for (; merge->extra_frames > 0; merge->extra_frames--)
		frame = python_stack_next(merge->stack, frame);
	merge->extra_frames = 0;
	return frame;
}

/* Returns the outermost of the frames that the step runs, or NULL if it runs none. */
static const struct python_frame *last_frame_of(struct merge *merge, size_t index)
{
	const struct native_step *step = &merge->steps->items[index];
	const struct python_frame *frame = merge->next;

	if (step->role == NATIVE_FOREIGN || !frame)
		return NULL;
	if (merge->stack->ending.minor_version < 11)
		return step->role == NATIVE_EVALUATES ? last_frame_by_count(merge) : NULL;
	for (const struct python_frame *outer; !frame->anchor; frame = outer)
		if (!(outer = python_stack_next(merge->stack, frame)))
			return step->role == NATIVE_EVALUATES ? frame : NULL;
	return frame->anchor - step->sp < size_of_step(merge->steps, index) ? frame : NULL;
}

/* Adds the frames up to `last`, or all that are left for NULL. */
static void place_frames(struct merge *merge, const struct python_frame *last)
{
	for (const struct python_frame *frame = NULL; merge->next && (!last || frame != last);) {
		frame = merge->next;
		merge->are_all_named &= python_stack_add_frame(merge->stack, frame, merge->walk);
		merge->next = python_stack_next(merge->stack, frame);
		merge->has_placed = true;
	}
}

static bool waits_for_gil(const struct stack_record *record, uint64_t gil)
{
	return gil && record->header.kind == STACK_RECORD_OFFCPU &&
	       record->registers[WORD_SYSCALL] == SYS_futex &&
	       record->registers[WORD_FIRST_ARGUMENT] - gil < GIL_SIZE;
}

/*
 * The interpreter's own functions between two Python frames only pass the call on. Those that the innermost
 * frame has called are the work that it does. An address with no name says less than that frame's line, which
 * so gets its time.
 */
static bool is_kept(const struct merge *merge, enum native_role role)
{
	if (role == NATIVE_FOREIGN || !merge->stack->frame_count)
		return true;
	return role != NATIVE_UNNAMED && role != NATIVE_CALLS && (!merge->has_placed || !merge->next);
}

/* `native` has the frames that the steps had added. */
static void rebuild(struct merge *merge, const struct stack_frame *native, size_t depth)
{
	const struct native_steps *steps = merge->steps;
	struct frame_list *list = merge->walk->list;
	bool owes_gil = waits_for_gil(merge->walk->record, merge->stack->ending.gil);

	for (size_t i = 0; i < steps->count; i++) {
		const struct native_step *step = &steps->items[i];
		const struct python_frame *last = last_frame_of(merge, i);
		size_t end = i + 1 < steps->count ? step[1].first_frame : depth;

		if (owes_gil && step->role != NATIVE_FOREIGN) {
			frame_list_add(list, frame_named(GIL_FRAME, PYTHON_FILE));
			owes_gil = false;
		}
		if (last)
			place_frames(merge, last);
		for (size_t at = step->first_frame; !last && is_kept(merge, step->role) && at < end; at++)
			frame_list_add(list, native[at]);
	}
}

bool python_merge(struct walk *walk, const struct python_stack *stack, struct native_steps *steps)
{
	struct frame_list *list = walk->list;
	struct merge merge = { walk, stack, steps, python_stack_next(stack, NULL), .are_all_named = true };
	bool is_whole = walk->state.ending == ENDING_WHOLE && !list->is_full, was_full = list->is_full;
	size_t depth = list->depth;
	SCOPED(free) struct stack_frame *native = steps->count ? malloc((depth + 1) * sizeof(*native)) : NULL;

	if (!native)
		return false;

	size_t evaluations =
		find_evaluations(steps, stack->ending.minor_version < 11 ? stack->frame_count : 0);

	if (is_whole && stack->ending.outcome == PYTHON_WHOLE)
		merge.extra_frames = (ptrdiff_t)stack->frame_count - (ptrdiff_t)evaluations;
	memcpy(native, list->frames, depth * sizeof(*native));
	list->depth = steps->items->first_frame;
	list->is_full = false;
	rebuild(&merge, native, depth);
	/* Python's frames go on where the native walk could not. */
	if (!is_whole)
		place_frames(&merge, NULL);
	list->is_full |= was_full || stack->ending.outcome == PYTHON_TOO_DEEP;
	if (is_whole && merge.has_placed && (merge.next || stack->ending.outcome == PYTHON_UNREADABLE))
		walk->state.ending = ENDING_NO_MEMORY;
	return merge.are_all_named && !merge.next && stack->ending.outcome != PYTHON_UNREADABLE;
}
