#include "symbols/walk.h"

#include <stdarg.h>
#include <stdio.h>

void frame_list_clear(struct frame_list *list)
{
	list->depth = list->text_size = 0;
	list->is_full = false;
	list->variable = NULL;
}

void frame_list_add(struct frame_list *list, struct stack_frame frame)
{
	list->is_full |= list->depth == STACK_DEPTH_LIMIT - 1;
	if (!list->is_full)
		list->frames[list->depth++] = frame;
}

const char *frame_list_text(struct frame_list *list, const char *format, ...)
{
	char *text = list->text + list->text_size;
	size_t room = sizeof(list->text) - list->text_size;
	va_list args;

	va_start(args, format);

	size_t length = (size_t)vsnprintf(text, room, format, args);

	va_end(args);
	if (length >= room) {
		list->is_full = true;
		return "";
	}
	list->text_size += length + 1;
	return text;
}

bool walk_locate(struct walk *walk)
{
	walk->pc = walk->state.pc - walk->state.at_return_address;

	struct vma *vma = walk->vma = address_space_find(walk->space, walk->pc);

	if (!vma)
		return false;

	struct mapped_file place = { .tid = walk->record->local_tid,
				     .pid = walk->record->local_pid,
				     .parent = walk->space->parent,
				     .time = vma->time,
				     .start = vma->start,
				     .end = vma->end };

	walk->offset = walk->pc - vma->start + vma->offset;
	walk->image = vma->dso
			      ? dso_cache_image(&walk->spaces->dso_cache, &vma->dso, place, &vma->retry_after)
			      : NULL;
	if (vma->is_moved && walk->image &&
	    !elf_image_offset_of(walk->image, walk->image->base + walk->offset, &walk->offset))
		walk->image = NULL;
	walk->info = walk->image ? elf_image_find_pc_info(walk->image, walk->offset) : NULL;
	return true;
}

const struct data_symbol *walk_data_symbol(const struct walk *walk, const char *name)
{
	return walk->image ? elf_data_find(walk->image->data_symbols, name) : NULL;
}

uint64_t walk_data_address(const struct walk *walk, const char *name)
{
	const struct data_symbol *symbol = walk_data_symbol(walk, name);
	uint64_t in_file;

	return symbol && elf_image_address_of(walk->image, walk->offset, &in_file)
		       ? symbol->address + (walk->pc - in_file)
		       : 0;
}
