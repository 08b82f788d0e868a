#include "event/stack.h"

#include <stdlib.h>
#include <string.h>

const char *const stack_kind_names[STACK_KIND_COUNT] = { "cpu", "offcpu", "waker" };

const char *stack_ending_name(enum stack_ending ending)
{
	static const char *const names[ENDING_COUNT] = {
		"whole",	   "too deep", "no unwind data", "file not readable", "stack not readable",
		"task not chosen",
	};

	return names[ending];
}

/* Neighbours are mostly in one file, and then share its text. */
static bool follows_in_file(const struct stack_frame *frames, size_t i)
{
	return i && frames[i].file == frames[i - 1].file && frames[i].build_id == frames[i - 1].build_id;
}

static const char *keep(char **next, const char *text)
{
	const char *copy = *next;

	*next = stpcpy(*next, text) + 1;
	return copy;
}

struct stack *stack_new(const struct stack *header, const struct stack_frame *frames)
{
	size_t size = sizeof(*header) + header->depth * sizeof(*frames) +
		      (header->variable ? strlen(header->variable) + 1 : 0);

	for (size_t i = 0; i < header->depth; i++) {
		size += strlen(frames[i].name) + 1 + (frames[i].source ? strlen(frames[i].source) + 1 : 0);
		size += follows_in_file(frames, i) ? 0
						   : strlen(frames[i].file) + strlen(frames[i].build_id) + 2;
	}

	struct stack *stack = malloc(size);

	if (!stack)
		return NULL;
	*stack = *header;

	char *next = (char *)(stack->frames + stack->depth);

	stack->variable = header->variable ? keep(&next, header->variable) : NULL;
	for (size_t i = 0; i < header->depth; i++) {
		struct stack_frame *frame = &stack->frames[i];

		*frame = frames[i];
		frame->source = frames[i].source ? keep(&next, frames[i].source) : NULL;
		frame->name = keep(&next, frames[i].name);
		frame->file = follows_in_file(frames, i) ? frame[-1].file : keep(&next, frames[i].file);
		frame->build_id =
			follows_in_file(frames, i) ? frame[-1].build_id : keep(&next, frames[i].build_id);
	}
	return stack;
}

bool frame_is_kernel(const struct stack_frame *frame)
{
	return strcmp(frame->file, KERNEL_FILE) == 0;
}
