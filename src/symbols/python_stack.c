#include "symbols/python_stack.h"

#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "python_walker.h"
#include "symbols/python_lines.h"

enum {
	REPLACEMENT_CHARACTER = 0xfffd,
	/* Python keeps each byte of a file's name that is not UTF-8 as this surrogate plus the byte. */
	ESCAPED_BYTES = 0xdc00,
	/* A character of one byte becomes at most three. */
	LONGEST_TEXT = 3 * PYTHON_TEXT_LIMIT
};

struct sleeper_walker {
	struct python_walker walker;
	struct walk *walk;
	struct python_stack *stack;
};

static size_t stored_size(const struct python_frame *frame)
{
	return roundup(sizeof(*frame) + frame->name.size + frame->file.size + frame->line_table_size,
		       sizeof(uint64_t));
}

bool python_stack_take(struct python_stack *stack, const void *record, size_t size)
{
	const struct stack_header *header = record;

	if (header->time != stack->time)
		*stack = (struct python_stack){ header->time, .records = stack->records,
						.capacity = stack->capacity };
	if (header->kind == STACK_RECORD_PYTHON_ENDING) {
		memcpy(&stack->ending, record, sizeof(stack->ending));
		return true;
	}
	if (!ARRAY_RESERVE(stack->records, stack->capacity, stack->size + stored_size(record)))
		return false;
	memcpy(stack->records + stack->size, record, size);
	stack->size += stored_size(record);
	stack->frame_count++;
	return true;
}

PYTHON_INLINE bool python_read(struct python_walker *walker, void *bytes, __u64 size, __u64 address)
{
	return process_memory_read(((struct sleeper_walker *)walker)->walk, address, bytes, size);
}

PYTHON_INLINE bool python_send(struct python_walker *walker, __u64 size)
{
	return python_stack_take(((struct sleeper_walker *)walker)->stack, &walker->record, size);
}

void python_stack_read(struct python_stack *stack, struct walk *walk, const struct python_process *process,
		       uint64_t *hint)
{
	struct sleeper_walker sleeper = {
		.walker = { .process = *process,
			    .thread_pointer = walk->record->thread_pointer,
			    .thread = *hint,
			    .record.header.kind = STACK_RECORD_PYTHON_FRAME },
		.walk = walk,
		.stack = stack,
	};

	python_begin(&sleeper.walker);
	for (size_t i = 0; i < PYTHON_STEP_LIMIT && python_step(&sleeper.walker); i++)
		continue;
	stack->ending = sleeper.walker.ending;
	/* Sleepers come oldest first, and a thread's state begins with a pointer to the next newer one. */
	if (stack->frame_count)
		*hint = process_memory_u64(walk, sleeper.walker.thread);
}

const struct python_frame *python_stack_next(const struct python_stack *stack,
					     const struct python_frame *frame)
{
	size_t next = frame ? (size_t)((const uint8_t *)frame - stack->records) + stored_size(frame) : 0;

	return next < stack->size ? (const void *)(stack->records + next) : NULL;
}

static char *put_character(char *out, uint32_t character)
{
	if (character >= ESCAPED_BYTES + 0x80 && character <= ESCAPED_BYTES + 0xff) {
		*out++ = (char)(character - ESCAPED_BYTES);
		return out;
	}
	if (!character || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
		character = REPLACEMENT_CHARACTER;

	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	*out++ = (char)(more ? (0xff80U >> more) | character >> 6 * more : character);
	while (more--)
		*out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
	return out;
}

/* Returns the text in UTF-8, or NULL if there is none. */
static const char *keep_text(struct walk *walk, struct python_text text, const uint8_t *bytes)
{
	size_t width = text.character_size;
	char utf8[LONGEST_TEXT + 1], *out = utf8;

	if (!text.size || (width != 1 && width != 2 && width != 4))
		return NULL;
	for (size_t i = 0; i + width <= text.size; i += width) {
		uint32_t character = bytes[i];

		if (width > 1)
			memcpy(&character, bytes + i, width);
		out = put_character(out, character);
	}
	*out = '\0';
	ledger_add(walk_ledger(walk), LEFT_OUT_FUNCTION_NAME_ENDS, text.is_cut);
	return frame_list_text(walk->list, "%s", utf8);
}

bool python_stack_add_frame(const struct python_stack *stack, const struct python_frame *frame,
			    struct walk *walk)
{
	const uint8_t *name = (const uint8_t *)(frame + 1), *file = name + frame->name.size;
	struct python_line_table table = { stack->ending.minor_version, frame->first_line,
					   file + frame->file.size, frame->line_table_size,
					   frame->line_table_is_cut };
	struct stack_frame named = frame_named(keep_text(walk, frame->name, name), PYTHON_FILE);

	if (!named.name) {
		frame_list_add(walk->list, frame_named(PYTHON_FILE, PYTHON_FILE));
		return false;
	}
	named.source = keep_text(walk, frame->file, file);
	/* From 3.13, a hidden frame with this name and file checks what __init__ returns. */
	if (named.source && strcmp(named.name, "__init__") == 0 && strcmp(named.source, "__init__") == 0)
		return true;

	int32_t line = named.source ? python_lines_find(&table, frame->position) : PYTHON_LINE_CUT_OFF;

	ledger_add(walk_ledger(walk), LEFT_OUT_PYTHON_LINES, line == PYTHON_LINE_CUT_OFF);
	named.line = (uint32_t)MAX(line, 0);
	frame_list_add(walk->list, named);
	return true;
}

void python_stack_release(struct python_stack *stack)
{
	free(stack->records);
	*stack = (struct python_stack){ 0 };
}
