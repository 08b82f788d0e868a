/* The walk up one user stack, as the unwinder and the runtimes share it. */
#pragma once

#include "symbols/address_spaces.h"

enum {
	STACK_TEXT_LIMIT = 256 * 1024
};

/* The frames of the stack that is being made. The struct is large. */
struct frame_list {
	struct stack_frame frames[STACK_DEPTH_LIMIT];
	size_t depth;
	bool is_full; /* A frame did not fit. */
	char text[STACK_TEXT_LIMIT];
	size_t text_size;
	const char *variable; /* As in a struct stack. */
};

struct walk {
	const struct stack_record *record;
	const struct stack_copy *copy; /* It can be NULL. */
	struct address_spaces *spaces;
	struct address_space *space;
	struct frame_list *list;
	struct unwind_state state;

	/* The rest says where the present frame is. */
	uint64_t pc; /* For a caller, this lies inside its call. */
	struct vma *vma;
	uint64_t offset;	    /* Where the pc is in the mapped file. */
	struct elf_image *image;    /* NULL for anonymous memory, and for a file that cannot be read. */
	const struct pc_info *info; /* NULL without an image, or outside its code. */
};

void frame_list_clear(struct frame_list *list);

/* The frame's texts must last until the stack is made. The last place is kept for the stack's ending. */
void frame_list_add(struct frame_list *list, struct stack_frame frame);

/* Returns text that lasts until the stack is made. Without room it is empty, and the list is full. */
PRINTF_LIKE(2) const char *frame_list_text(struct frame_list *list, const char *format, ...);

/* Finds what is mapped at the present frame. Returns false if nothing is. */
bool walk_locate(struct walk *walk);

/* Returns a data symbol of the present frame's file, or NULL. It lasts as long as walk->image. */
const struct data_symbol *walk_data_symbol(const struct walk *walk, const char *name);

/* Returns where the process has that symbol of the present frame's file, or 0 if there is none. */
uint64_t walk_data_address(const struct walk *walk, const char *name);

static inline struct ledger *walk_ledger(const struct walk *walk)
{
	return walk->spaces->dso_cache.calls.ledger;
}
