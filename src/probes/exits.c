#include "probes/exits.h"

#include "probes/registers.h"
#include "probes/sweep.h"

enum {
	MOST_RANGES = 16, /* The function, its cold part, and those that it jumps to. */
	MOST_CALLERS = 32,
	SCAN_SIZE = 1 << 20,
	LONGEST_CALL = 8,
	LONGEST_PROLOGUE = 32
};

struct search {
	struct probe *probe;
	const struct code_file *file;
	uint64_t entry;
	bool in_go;
	bool jumps_away;
	bool may_jump_away; /* It may as well be a switch statement. */
	bool out_of_memory;
	struct {
		struct code_range range;
		uint64_t way_in;
	} parts[MOST_RANGES];
	size_t part_count;
	struct sweep sweep;
};

static struct probe_site *add_site(struct search *search, enum probe_site_kind kind, uint64_t address)
{
	struct probe_point *point = probe_add_point(search->probe, kind, address);

	search->out_of_memory |= !point;
	if (!point)
		return NULL;
	point->site.flags = SITE_HAS_FRAME | (search->in_go ? SITE_IN_GO : 0);
	return &point->site;
}

/* Returns whether the code at the target is, or will be, searched for exits. */
static bool follow(struct search *search, uint64_t target)
{
	for (size_t i = 0; i < search->part_count; i++)
		if (code_range_has(search->parts[i].range, target))
			return true;

	struct code_range range = code_file_range_at(search->file, target);

	if (!code_range_has(range, target) || search->part_count == MOST_RANGES)
		return false;
	search->parts[search->part_count].range = range;
	search->parts[search->part_count++].way_in = target;
	return true;
}

/* A jump is a tail call only once the frame has been taken down. Go's compiler makes none through a pointer.
 */
static void add_indirect_jump(struct search *search, struct code_range range, const struct instruction *jump)
{
	int word = WORD_SP;
	int32_t offset = RETURN_ADDRESS_SIZE;

	code_file_frame_at(search->file, jump->address, &word, &offset);
	if (search->in_go || word != WORD_SP || offset != RETURN_ADDRESS_SIZE)
		return;

	struct probe_site *site = add_site(search, SITE_JUMP, jump->address);

	search->jumps_away |= jump->word < 0;
	search->may_jump_away = true;
	if (site && jump->word >= 0) {
		site->flags |= SITE_MAY_STAY;
		site->target_word = (uint8_t)jump->word;
		site->code_before = (uint32_t)(jump->address - range.start);
		site->code_after = (uint32_t)(range.end - jump->address);
	}
}

static bool is_jumped_into(const struct sweep *sweep, uint64_t after, uint64_t last)
{
	for (const struct instruction *each = sweep->items; each < sweep->items + sweep->count; each++)
		if ((each->kind == INSTRUCTION_JUMP || each->kind == INSTRUCTION_BRANCH) &&
		    each->target > after && each->target <= last)
			return true;
	return false;
}

/* Adds a site inside the frame, if the tables say where the return address is there. */
static bool add_inner_site(struct search *search, enum probe_site_kind kind, uint64_t address)
{
	int word;
	int32_t offset;
	struct probe_site *site = code_file_frame_at(search->file, address, &word, &offset)
					  ? add_site(search, kind, address)
					  : NULL;

	if (site) {
		site->frame_word = (uint8_t)word;
		site->frame_offset = offset - RETURN_ADDRESS_SIZE;
	}
	return site;
}

/*
 * x86's kernel emulates a probed push, branch or call. It single-steps anything else, which costs four times
 * as much. So the entry is probed at the first of those three, unless the arguments may have gone by then.
 */
static void add_entry(struct search *search)
{
	const struct sweep *sweep = &search->sweep;
	const struct instruction *next = sweep->items, *end = next + sweep->count;
	uint64_t address = search->entry;

	while (next < end && next->address < address)
		next++;
	if (next < end && next->address == address && next->kind == INSTRUCTION_LANDING)
		address += next++->length;

	bool may_move = IS_X86 && next < end && next->address - address < LONGEST_PROLOGUE &&
			(next->kind == INSTRUCTION_PUSH || next->kind == INSTRUCTION_BRANCH ||
			 next->kind == INSTRUCTION_CALL) &&
			!probe_spec_wants_arguments(search->probe->spec) &&
			!is_jumped_into(sweep, address, next->address);

	if (!may_move || !add_inner_site(search, SITE_ENTRY, next->address))
		add_site(search, SITE_ENTRY, address);
}

/* Likewise a return is probed at the stack protector's branch just before it, unless its value is wanted. */
static void add_return(struct search *search, const struct instruction *ret)
{
	const struct sweep *sweep = &search->sweep;
	bool may_move = ret - sweep->items >= 2 && ret[-2].kind == INSTRUCTION_GUARD &&
			ret[-1].kind == INSTRUCTION_BRANCH &&
			!search->probe->spec->values[PROBE_RESULT].type &&
			!is_jumped_into(sweep, ret[-1].address, ret->address);

	if (!may_move || !add_inner_site(search, SITE_RETURN, ret[-1].address))
		add_site(search, SITE_RETURN, ret->address);
}

static void take_instruction(struct search *search, struct code_range range, const struct instruction *next)
{
	if (next->kind == INSTRUCTION_RETURN) {
		add_return(search, next);
	} else if (next->kind == INSTRUCTION_INDIRECT_JUMP) {
		add_indirect_jump(search, range, next);
	} else if (next->kind == INSTRUCTION_JUMP || next->kind == INSTRUCTION_BRANCH) {
		search->probe->reenters |=
			next->target >= search->entry && next->target <= search->probe->points[0].address;
		if (follow(search, next->target))
			return;
		search->jumps_away = search->may_jump_away = true;
		if (next->kind == INSTRUCTION_JUMP)
			add_site(search, SITE_JUMP, next->address);
	}
}

/* Returns the address after the call, or 0 if the bytes only look like one. */
static uint64_t confirm_call(struct search *search, uint64_t address)
{
	struct sweep *sweep = &search->sweep;
	struct code_range range = code_file_range_at(search->file, address);

	if (!sweep_range(sweep, search->file, range, address))
		return 0;
	for (const struct instruction *call = sweep->items; call < sweep->items + sweep->count; call++)
		if (call->address == address && call->kind == INSTRUCTION_CALL &&
		    code_range_has(range, address + call->length))
			return address + call->length;
	return 0;
}

static void scan_for_calls(struct search *search, struct code_range range, uint64_t code_end, size_t *callers)
{
	size_t size = MIN(range.end + LONGEST_CALL, code_end) - range.start;
	SCOPED(free)
	uint8_t *bytes = code_file_read(search->file, (struct code_range){ range.start, range.start + size });

	for (size_t at = 0; bytes && at < range.end - range.start && *callers <= MOST_CALLERS; at++) {
		if (!instruction_may_call(bytes + at, size - at, range.start + at, search->entry) ||
		    ++*callers > MOST_CALLERS)
			continue;

		uint64_t next = confirm_call(search, range.start + at);
		struct probe_site *site = next ? add_site(search, SITE_RETURNED, next) : NULL;

		if (site) {
			site->frame_offset = -RETURN_ADDRESS_SIZE;
			search->probe->points[0].site.flags |= SITE_SEES_CALLERS;
		}
	}
}

/* A tail call that cannot be followed returns to the function's caller, so the direct callers are probed. */
static bool add_callers(struct search *search)
{
	size_t before = search->probe->count, callers = 0;

	for (size_t i = 0; i < ELF_IMAGE_SEGMENTS; i++) {
		const GElf_Phdr *segment = &search->file->image->segments[i];
		uint64_t size = MIN(segment->p_filesz, LARGEST_SECTION), end = segment->p_vaddr + size;

		/* Some linkers begin the code's segment with the file's header. */
		for (uint64_t done = segment->p_offset ? 0 : sizeof(Elf64_Ehdr); done < size;
		     done += SCAN_SIZE)
			scan_for_calls(search,
				       (struct code_range){ segment->p_vaddr + done,
							    segment->p_vaddr + MIN(done + SCAN_SIZE, size) },
				       end, &callers);
	}
	return search->probe->count > before && callers <= MOST_CALLERS;
}

static enum exits_result search_parts(struct search *search)
{
	struct sweep *sweep = &search->sweep;

	for (size_t i = 0; i < search->part_count; i++) {
		if (!sweep_range(sweep, search->file, search->parts[i].range, search->parts[i].way_in))
			return EXITS_UNDECODABLE;
		if (!i)
			add_entry(search);
		if (search->out_of_memory)
			return EXITS_NO_MEMORY;
		for (size_t j = 0; j < sweep->count && search->probe->count <= PROBE_SITE_LIMIT; j++)
			take_instruction(search, search->parts[i].range, &sweep->items[j]);
	}

	bool sees_returns = !search->may_jump_away || add_callers(search);

	return search->out_of_memory		     ? EXITS_NO_MEMORY
	       : search->jumps_away && !sees_returns ? EXITS_JUMP_AWAY
						     : EXITS_FOUND;
}

enum exits_result exits_find(struct probe *probe, const struct code_file *file, uint64_t entry, bool in_go)
{
	struct search search = { .probe = probe, .file = file, .entry = entry, .in_go = in_go };
	enum exits_result result = follow(&search, entry) ? search_parts(&search) : EXITS_UNDECODABLE;

	sweep_release(&search.sweep);
	return result;
}
