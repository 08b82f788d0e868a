#include "analysis/run_stack.h"

#include "analysis/usual_stack.h"
#include "base/map_sums.h"

static bool has_part(const struct profile_stack *stack, struct outer_stack part)
{
	size_t depth = part.stack->depth - part.first;

	return stack->depth >= depth &&
	       memcmp(stack->frames + stack->depth - depth, part.stack->frames + part.first,
		      depth * sizeof(*stack->frames)) == 0;
}

/* A frame keeps its line only if all of the samples agree on it. */
static struct stack_frame frame_of(const struct profile *profile, const struct map *samples,
				   struct outer_stack part, size_t depth)
{
	const struct interned_frame *frame = profile_frame(profile, part.stack, depth);
	struct source_line line = profile_line(part.stack, depth);
	struct map_sum sum;

	FOR_EACH_SUM(samples, sum) {
		const struct profile_stack *stack = (const struct profile_stack *)(uintptr_t)sum.key;

		if (line.line && has_part(stack, part))
			source_line_merge(&line,
					  profile_line(stack, stack->depth - (part.stack->depth - depth)));
	}
	return (struct stack_frame){ .name = profile_text(profile, frame->name),
				     .file = profile_text(profile, frame->file),
				     .build_id = profile_text(profile, frame->build_id),
				     .address = frame->address,
				     .source = profile_text(profile, line.source),
				     .line = line.line,
				     .is_inlined = line.is_inlined };
}

static const struct profile_stack *add_part(struct profile *profile, const struct map *samples,
					    struct outer_stack part)
{
	size_t depth = part.stack->depth - part.first;
	SCOPED(free) struct stack *stack = calloc(1, sizeof(*stack) + depth * sizeof(*stack->frames));

	if (!stack)
		return NULL;
	for (; stack->depth < depth; stack->depth++)
		stack->frames[stack->depth] = frame_of(profile, samples, part, part.first + stack->depth);
	return profile_add(profile, stack, profile_text(profile, part.stack->label), 0);
}

const struct profile_stack *run_stack_find(struct stack_log *log, int32_t tid, uint64_t start)
{
	struct map samples = { 0 };

	for (uint64_t i = log->ring.count; i > RING_FIRST(&log->ring); i--) {
		const struct logged_stack *item = RING_AT(&log->ring, i - 1);

		if (item->stack->kind == STACK_CPU && item->time < start)
			break;
		if (item->stack->kind == STACK_CPU && item->tid == tid)
			log->model->out_of_memory |= !map_add_to_sum(&samples, (uintptr_t)item->stack, 1);
	}

	struct outer_stack part = usual_stack_of(&log->profile, &samples);
	const struct profile_stack *found = part.stack ? add_part(&log->profile, &samples, part) : NULL;

	map_release(&samples, NULL);
	return found;
}
