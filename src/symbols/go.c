/* Names and walks Go code by its program's own table, so it needs no symbols and no DWARF. */
#include <string.h>

#include "base/text.h"
#include "symbols/go_unwind.h"
#include "symbols/runtime.h"

enum {
	MOST_INLINED_CALLS = 64,
	/* A frame may decode this many rows, and a share of the rest that falls with its depth. */
	ROWS_OF_ANY_FRAME = 2048,
	ROWS_TO_SHARE = 1 << 18
};

/* The types in the name of a generic function can take up a page, so Go's tracebacks cut them too. */
static const char *shown_name(struct walk *walk, const char *name)
{
	size_t length = strnlen(name, SYMBOL_NAME_LIMIT);
	const char *open = memchr(name, '[', length), *close = memrchr(name, ']', length);

	if (!open || text_starts_with(name, "type")) {
		ledger_add(walk_ledger(walk), LEFT_OUT_FUNCTION_NAME_ENDS, length == SYMBOL_NAME_LIMIT);
		return length < SYMBOL_NAME_LIMIT ? name
						  : frame_list_text(walk->list, "%.*s", (int)length, name);
	}
	return frame_list_text(walk->list, "%.*s[...]%s", (int)(open - name), name,
			       close && close > open && length < SYMBOL_NAME_LIMIT ? close + 1 : "");
}

static struct stack_frame frame_in_file(const struct walk *walk, const char *name, uint64_t address)
{
	return (struct stack_frame){ .name = name,
				     .file = walk->vma->dso->path,
				     .build_id = walk->image->build_id.text,
				     .address = address };
}

static void add_frames(struct walk *walk, const struct go_lookup *place)
{
	struct go_call calls[MOST_INLINED_CALLS];
	size_t count = go_table_calls(place, calls, ARRAY_SIZE(calls));

	for (size_t i = 0; i < count; i++) {
		bool is_inlined = i + 1 < count;
		struct stack_frame frame = frame_in_file(walk, shown_name(walk, calls[i].name),
							 is_inlined ? 0 : place->function.address);

		frame.is_inlined = is_inlined;
		if (calls[i].source && strnlen(calls[i].source, SYMBOL_NAME_LIMIT) < SYMBOL_NAME_LIMIT) {
			frame.source = calls[i].source;
			frame.line = calls[i].line;
		}
		frame_list_add(walk->list, frame);
	}
}

/* Native tables know nothing of where Go's stacks end or change, and would go on into stale frames. */
static enum runtime_step step_without_table(struct walk *walk)
{
	static const struct {
		const char *name;
		enum stack_ending ending;
	} ends[] = {
		{ "runtime.goexit", ENDING_WHOLE },	  { "runtime.mstart", ENDING_WHOLE },
		{ "runtime.mcall", ENDING_WHOLE },	  { "runtime.systemstack", ENDING_NO_TABLE },
		{ "runtime.morestack", ENDING_NO_TABLE }, { "runtime.asmcgocall", ENDING_NO_TABLE },
	};
	const char *name = walk->info->name;

	ledger_add(walk_ledger(walk), LEFT_OUT_GO_PROGRAMS, !walk->image->go_is_in_ledger);
	walk->image->go_is_in_ledger = true;
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		const char *rest = text_starts_with(name, ends[i].name) ? name + strlen(ends[i].name) : NULL;

		if (rest && (!*rest || strcmp(rest, ".abi0") == 0)) {
			frame_list_add(walk->list, frame_in_file(walk, name, walk->info->function));
			walk->state.ending = ends[i].ending;
			return STEP_ENDED;
		}
	}
	return STEP_DECLINED;
}

static enum runtime_step step(struct walk *walk, struct runtime_state **state)
{
	if (!walk->info)
		return STEP_DECLINED;
	if (walk->image->is_unreadable_go)
		return step_without_table(walk);

	size_t budget = ROWS_OF_ANY_FRAME + ROWS_TO_SHARE / (1 + walk->list->depth / 4);
	struct go_frame frame = { .place = { .table = walk->image->go, .budget = &budget } };

	/* The table can list C functions too, but knows nothing of their frames. */
	if (!frame.place.table || !elf_image_address_of(walk->image, walk->offset, &frame.place.address) ||
	    !go_table_find(frame.place.table, frame.place.address, &frame.place.function) ||
	    !go_table_frame_size(&frame.place, &frame.size))
		return STEP_DECLINED;
	add_frames(walk, &frame.place);
	return runtime_stepped(go_unwind(walk, &frame));
}

const struct runtime go_runtime = { .step = step };
