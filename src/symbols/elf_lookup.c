/* What an image says of one address. The answers are kept, since stacks keep meeting the same ones. */
#include <string.h>

#include "symbols/elf_image.h"

enum {
	ENTRY_CODE_SIZE = 128,
	/* This covers the map's slots, and what libdw keeps of the entry that a pc_info came from. */
	PC_INFO_OVERHEAD = 160
};

bool elf_image_address_of(const struct elf_image *image, uint64_t offset, uint64_t *address)
{
	for (const GElf_Phdr *segment = image->segments; segment < image->segments + ELF_IMAGE_SEGMENTS;
	     segment++) {
		*address = offset - segment->p_offset + segment->p_vaddr;
		if (offset - segment->p_offset < segment->p_filesz)
			return true;
	}
	return false;
}

bool elf_image_offset_of(const struct elf_image *image, uint64_t address, uint64_t *offset)
{
	for (const GElf_Phdr *segment = image->segments; segment < image->segments + ELF_IMAGE_SEGMENTS;
	     segment++) {
		*offset = address - segment->p_vaddr + segment->p_offset;
		if (address - segment->p_vaddr < segment->p_filesz)
			return true;
	}
	return false;
}

/* Fills in `info`, and returns the name of the address's function, or "". */
static const char *identify(const struct elf_image *image, uint64_t address, struct pc_info *info)
{
	const struct symbol *symbol = symbols_find(&image->symbols, address);
	const struct symbol *next = symbols_find(&image->symbols, address + 1);

	info->precedes_symbol = next && next != symbol;
	info->function = address;
	info->row = cfi_find_row(&image->cfi, address, &info->function);
	info->is_entry = !info->row && image->entry && address - image->entry < ENTRY_CODE_SIZE;
	if (info->is_entry)
		info->function = image->entry;
	for (const GElf_Shdr *stubs = image->stubs; stubs < image->stubs + STUB_SECTIONS; stubs++) {
		if (address - stubs->sh_addr < stubs->sh_size) {
			info->is_stub = true;
			info->function = stubs->sh_addr;
			return "[plt]";
		}
	}
	/* A symbol with no size must not lend its name to another function, which the unwind table can show.
	 */
	if (!symbol || (symbol->rank < RANK_HAS_SIZE && info->row && symbol->address < info->function))
		return "";
	info->function = symbol->address;
	return symbol_name(&image->symbols, symbol);
}

static size_t row_size(const struct unwind_row *row)
{
	return row ? row->count * sizeof(struct unwind_op) : 0;
}

static void find_lines(struct elf_image *image, uint64_t address, struct pc_info *info)
{
	struct source_frame frames[MOST_INLINED + 1];

	if (!image->lines || info->is_stub)
		return;

	/* The next gc makes room again. */
	bool is_full = image->texts.bytes > PC_INFOS_BUDGET;
	size_t count = is_full ? 0 : source_lines_find(image->lines, address, &image->texts, frames);

	image->lacks_lines |= is_full || source_lines_fell_short(image->lines);
	if (!count || !(info->frames = calloc(count, sizeof(*frames))))
		return;
	memcpy(info->frames, frames, count * sizeof(*frames));
	info->frame_count = (uint32_t)count;
	image->pc_infos_memory += count * sizeof(*frames);
}

const struct pc_info *elf_image_find_pc_info(struct elf_image *image, uint64_t offset)
{
	struct pc_info *info = map_get(&image->pc_infos, offset), found = { 0 };
	uint64_t address;

	if (info || !elf_image_address_of(image, offset, &address))
		return info;

	const char *name = identify(image, address, &found);
	SCOPED(free) char *plain = symbol_demangle(name);
	size_t length = strnlen(plain ? plain : name, SYMBOL_NAME_LIMIT);

	info = map_get_or_add(&image->pc_infos, offset, sizeof(*info) + length + 1);
	if (!info) {
		free(found.row);
		return NULL;
	}
	*info = found;
	memcpy(info->name, plain ? plain : name, length);
	info->name[length] = '\0';
	image->cut_names += length == SYMBOL_NAME_LIMIT;
	image->pc_infos_memory += PC_INFO_OVERHEAD + length + row_size(info->row);
	find_lines(image, address, info);
	return info;
}

const struct unwind_row *elf_image_infer_row(struct elf_image *image, uint64_t offset, bool at_return_address)
{
	struct pc_info *info = image->code.size ? map_get(&image->pc_infos, offset) : NULL;
	uint64_t address;

	if (!info || !elf_image_address_of(image, offset, &address))
		return NULL;
	if (!info->has_inferred || info->inferred_at_return != at_return_address) {
		free(info->inferred);
		info->inferred =
			x86_code_find_row(&image->code, address + at_return_address, at_return_address);
		image->pc_infos_memory += info->has_inferred ? 0 : row_size(info->inferred);
		info->has_inferred = true;
		info->inferred_at_return = at_return_address;
	}
	return info->inferred;
}

static void free_pc_info(void *info)
{
	free(((struct pc_info *)info)->row);
	free(((struct pc_info *)info)->inferred);
	free(((struct pc_info *)info)->frames);
	free(info);
}

void elf_image_forget_pc_infos(struct elf_image *image)
{
	map_release(&image->pc_infos, free_pc_info);
	string_pool_release(&image->texts);
	image->pc_infos_memory = 0;
}
