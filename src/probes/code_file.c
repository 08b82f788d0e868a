#include "probes/code_file.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "probes/registers.h"
#include "symbols/files.h"

#define LARGEST_RANGE (16 * MIB)

static bool is_in_go(const struct code_file *file, uint64_t address, struct go_function *function)
{
	return file->image->go && go_table_find(file->image->go, address, function);
}

/* A compiler names the pieces and copies that it makes of a function after it, with a suffix. */
static bool add_function(struct code_file *file, struct symbol symbol, const char *name)
{
	const char *suffix = strchrnul(name, '.');

	if (strstr(suffix, ".cold") || strstr(suffix, ".part.") ||
	    is_in_go(file, symbol.address, &(struct go_function){ 0 }))
		return true;
	if (strstr(suffix, ".isra.") || strstr(suffix, ".constprop."))
		symbol.rank = FUNCTION_CLONE;

	SCOPED(free) char *plain = symbol_demangle(name);

	return symbols_add(&file->functions, symbol, plain ? plain : name,
			   plain ? strlen(plain) : (size_t)(suffix - name));
}

static bool find_resolvers(const struct code_file *file, const char *table_name, struct map *resolvers)
{
	struct symbol_table table = elf_file_symbol_table(file->elf, table_name);
	GElf_Sym symbol;

	while (elf_file_next_symbol(&table, &symbol))
		if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC &&
		    !map_put(resolvers, symbol.st_value, resolvers))
			return false;
	return true;
}

static bool list_functions(struct code_file *file)
{
	const struct elf_image *image = file->image;
	struct map resolvers = { 0 };
	bool is_whole =
		find_resolvers(file, ".dynsym", &resolvers) && find_resolvers(file, ".symtab", &resolvers);

	for (size_t i = 0; is_whole && i < image->symbols.count; i++) {
		struct symbol symbol = image->symbols.items[i];

		symbol.rank = map_get(&resolvers, symbol.address) ? FUNCTION_INDIRECT : FUNCTION_PLAIN;
		is_whole = add_function(file, symbol, symbol_name(&image->symbols, &symbol));
	}
	map_release(&resolvers, NULL);
	for (size_t i = 0; is_whole && image->go && i < go_table_count(image->go); i++) {
		struct go_function function = go_table_function(image->go, i);

		is_whole = symbols_add(&file->functions,
				       (struct symbol){ function.address, .rank = FUNCTION_GO },
				       function.name, strlen(function.name));
	}
	return is_whole;
}

int code_file_open(struct code_file *file, int fd, int root, const char *path, struct schedscope_error *err)
{
	SCOPED(close) int our_root = files_open_root(0);
	GElf_Ehdr header;

	*file = (struct code_file){ .path = path, .fd = fd, .elf = elf_file_open(fd) };
	if (!file->elf || !gelf_getehdr(file->elf, &header))
		return error_set(
			err, -EINVAL,
			"%s is no 64-bit ELF program or library; for a script, probe its interpreter", path);
	if (header.e_machine != (IS_X86 ? EM_X86_64 : EM_AARCH64))
		return error_set(err, -EINVAL, "%s is for another architecture than this machine's", path);
	file->image = elf_image_load(fd, &(struct debug_search){ .roots = { root, our_root }, .path = path });
	return file->image && list_functions(file) ? 0 : error_no_memory(err);
}

/* The unwind tables' index has every function's start, even in a stripped file. */
static struct code_range range_by_tables(const struct code_file *file, uint64_t address)
{
	const struct cfi *cfi = &file->image->cfi;
	struct code_range range = { 0, UINT64_MAX };
	SCOPED(free) struct unwind_row *row = cfi_find_row(cfi, address, &range.start);
	size_t next = PARTITION_POINT(i, cfi->index_count,
				      cfi->index_base + (uint64_t)cfi->index[2 * i] <= address);
	GElf_Shdr header;

	if (!row || !next)
		return (struct code_range){ 0 };
	if (next < cfi->index_count)
		range.end = cfi->index_base + (uint64_t)cfi->index[2 * next];
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header);)
		if (header.sh_flags & SHF_EXECINSTR && address - header.sh_addr < header.sh_size)
			return (struct code_range){ range.start,
						    MIN(range.end, header.sh_addr + header.sh_size) };
	return (struct code_range){ 0 };
}

struct code_range code_file_range_at(const struct code_file *file, uint64_t address)
{
	const struct elf_image *image = file->image;
	const struct symbol *symbol = symbols_find(&image->symbols, address);
	struct go_function function;

	if (is_in_go(file, address, &function))
		return (struct code_range){ function.address, function.address + function.size };
	for (const GElf_Shdr *stubs = image->stubs; stubs < image->stubs + STUB_SECTIONS; stubs++)
		if (address - stubs->sh_addr < stubs->sh_size)
			return (struct code_range){ 0 };
	if (symbol && symbol->size)
		return (struct code_range){ symbol->address, symbol->address + symbol->size };
	return range_by_tables(file, address);
}

uint64_t code_file_offset_of(const struct code_file *file, uint64_t address)
{
	GElf_Phdr segment;

	for (size_t i = 0; elf_file_next_segment(file->elf, PT_LOAD, &i, &segment);)
		if (address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return 0;
}

uint8_t *code_file_read(const struct code_file *file, struct code_range range)
{
	uint64_t offset = code_file_offset_of(file, range.start), size = range.end - range.start;
	SCOPED(free) uint8_t *bytes = offset && size && size <= LARGEST_RANGE ? malloc(size) : NULL;

	return bytes && pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size ? MOVE(bytes) : NULL;
}

bool code_file_frame_at(const struct code_file *file, uint64_t address, int *word, int32_t *offset)
{
	struct go_lookup lookup = { file->image->go, .address = address,
				    .budget = &(size_t){ LARGEST_RANGE } };

	if (is_in_go(file, address, &lookup.function)) {
		if (!go_table_frame_size(&lookup, offset))
			return false;
		*word = WORD_SP;
		*offset += RETURN_ADDRESS_SIZE;
		return true;
	}

	SCOPED(free) struct unwind_row *row = cfi_find_row(&file->image->cfi, address, &(uint64_t){ 0 });
	const struct unwind_op *rule = row ? row->ops : NULL;

	if (!rule || rule->target != TARGET_CFA || rule->atom != DW_OP_bregx ||
	    (rule->source != REGISTER_SP && rule->source != REGISTER_FP))
		return false;
	*word = rule->source == REGISTER_SP ? WORD_SP : WORD_FP;
	*offset = (int32_t)rule->number;
	return true;
}

void code_file_close(struct code_file *file)
{
	symbols_release(&file->functions);
	elf_image_free(file->image);
	elf_end(file->elf);
	free(file->decoder);
	*file = (struct code_file){ 0 };
}
