#include "symbols/elf_file.h"

#include <libiberty/demangle.h>
#include <string.h>

/* These limits are far above any real file's. libelf would allocate for as much as a sparse file claims. */
enum {
	MOST_SEGMENTS = 256,
	LARGEST_NOTES = 64 << 10
};

/* A function with no size is taken to be no longer than this. */
enum {
	LONGEST_GUESS = 64 << 10,
	LONGEST_DYNAMIC_GUESS = 256
};

struct build_id build_id_from(const uint8_t *bytes, size_t size)
{
	struct build_id id = { "" };

	for (size_t i = 0; i < MIN(size, BUILD_ID_LIMIT); i++)
		sprintf(id.text + 2 * i, "%02x", bytes[i]);
	return id;
}

static bool is_acceptable(const Elf64_Ehdr *header)
{
	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
	       header->e_phnum <= MOST_SEGMENTS && (!header->e_shoff || header->e_shnum);
}

Elf *elf_file_open(int fd)
{
	Elf64_Ehdr header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) || !is_acceptable(&header))
		return NULL;
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

Elf *elf_file_open_bytes(char *bytes, size_t size)
{
	return size >= sizeof(Elf64_Ehdr) && is_acceptable((const void *)bytes) ? elf_memory(bytes, size)
										: NULL;
}

/* This replaces elf_strptr(), which has no limit on a table's size. */
static const Elf_Data *string_table(Elf *elf, size_t index)
{
	GElf_Shdr header;
	Elf_Scn *section = index ? elf_getscn(elf, index) : NULL;
	const Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_STRTAB
				       ? elf_file_data(section)
				       : NULL;

	return data && !((const char *)data->d_buf)[data->d_size - 1] ? data : NULL;
}

static const char *string_at(const Elf_Data *table, size_t offset)
{
	return table && offset < table->d_size ? (const char *)table->d_buf + offset : NULL;
}

static Elf_Scn *find_section(Elf *elf, const char *name, bool may_be_empty, GElf_Shdr *header)
{
	GElf_Shdr candidate;
	size_t index;
	const Elf_Data *names = elf_getshdrstrndx(elf, &index) == 0 ? string_table(elf, index) : NULL;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &candidate);) {
		const char *found = string_at(names, candidate.sh_name);

		if (found && strcmp(found, name) == 0 && (may_be_empty || candidate.sh_type != SHT_NOBITS)) {
			*header = candidate;
			return section;
		}
	}
	return NULL;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	return find_section(elf, name, false, header);
}

size_t elf_file_section_index(Elf *elf, const char *name)
{
	return elf_ndxscn(find_section(elf, name, true, &(GElf_Shdr){ 0 }));
}

Elf_Data *elf_file_data(Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Chdr compression;

	if (!gelf_getshdr(section, &header) || header.sh_size > LARGEST_SECTION)
		return NULL;
	if (header.sh_flags & SHF_COMPRESSED &&
	    (!gelf_getchdr(section, &compression) || compression.ch_size > LARGEST_SECTION ||
	     elf_compress(section, 0, 0) < 0))
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}

uint32_t elf_file_count_oversized(Elf *elf)
{
	static const char *const tables[] = { ".symtab",   ".strtab",	    ".dynsym",	   ".dynstr",
					      ".eh_frame", ".eh_frame_hdr", ".debug_frame" };
	uint32_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		GElf_Shdr header;
		GElf_Chdr compression;
		Elf_Scn *section = elf_file_section(elf, tables[i], &header);

		count += section &&
			 (header.sh_size > LARGEST_SECTION ||
			  (header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &compression) &&
			   compression.ch_size > LARGEST_SECTION));
	}
	return count;
}

bool elf_file_next_segment(Elf *elf, uint32_t type, size_t *index, GElf_Phdr *segment)
{
	while (*index < MOST_SEGMENTS && gelf_getphdr(elf, (int)(*index)++, segment))
		if (segment->p_type == type)
			return true;
	return false;
}

static struct build_id find_build_id(Elf_Data *notes)
{
	GElf_Nhdr note;
	size_t name, description;

	for (size_t offset = 0;
	     notes && (offset = gelf_getnote(notes, offset, &note, &name, &description));) {
		const uint8_t *bytes = notes->d_buf;

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
		    memcmp(bytes + name, "GNU", sizeof("GNU")) == 0)
			return build_id_from(bytes + description, note.n_descsz);
	}
	return (struct build_id){ "" };
}

/* The kernel looks only at segments. A debug file may have only the section. */
struct build_id elf_file_build_id(Elf *elf)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, ".note.gnu.build-id", &header);
	struct build_id id = find_build_id(section ? elf_file_data(section) : NULL);
	GElf_Phdr segment;

	for (size_t i = 0; !id.text[0] && elf_file_next_segment(elf, PT_NOTE, &i, &segment);)
		if (segment.p_filesz <= LARGEST_NOTES)
			id = find_build_id(
				elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
						     segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
	return id;
}

/* Of aliases, `read` is better known than `__libc_read`. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	return (symbol->st_size && GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE ? RANK_HAS_SIZE : 0U) +
	       2 * (8 - (uint32_t)MIN(strspn(name, "_"), 8)) + (GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
}

struct symbol_table elf_file_symbol_table(Elf *elf, const char *table)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, table, &header);
	const Elf_Data *names = section ? string_table(elf, header.sh_link) : NULL;

	return (struct symbol_table){ .data = names ? elf_file_data(section) : NULL, .names = names };
}

const char *elf_file_next_symbol(struct symbol_table *table, GElf_Sym *symbol)
{
	while (table->data && gelf_getsym(table->data, table->next++, symbol)) {
		const char *name = string_at(table->names, symbol->st_name);

		if (name && *name && symbol->st_shndx != SHN_UNDEF)
			return name;
	}
	return NULL;
}

/*
 * Returns how far a symbol with no size can reach: to the end of its section, or 0 if that holds no code. An
 * assembler gives a function no type either, unless told, so a label counts if other files can call it.
 */
static uint64_t reach_of(Elf *elf, const GElf_Sym *symbol)
{
	bool is_label = GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE;
	GElf_Shdr section;

	if ((is_label &&
	     (GELF_ST_BIND(symbol->st_info) == STB_LOCAL || GELF_ST_VISIBILITY(symbol->st_other))) ||
	    !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) || symbol->st_value - section.sh_addr >= section.sh_size)
		return 0;
	return section.sh_addr + section.sh_size - symbol->st_value;
}

bool elf_file_add_symbols(Elf *elf, const char *table_name, struct symbols *symbols)
{
	struct symbol_table table = elf_file_symbol_table(elf, table_name);
	/* Most functions are missing from .dynsym, so the next symbol there says little about where one ends.
	 */
	uint64_t longest_guess = strcmp(table_name, ".dynsym") == 0 ? LONGEST_DYNAMIC_GUESS : LONGEST_GUESS;
	GElf_Sym in;

	for (const char *name; (name = elf_file_next_symbol(&table, &in));) {
		int type = GELF_ST_TYPE(in.st_info);

		if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
			continue;

		uint64_t size = in.st_size && type != STT_NOTYPE ? in.st_size
								 : MIN(reach_of(elf, &in), longest_guess);
		struct symbol symbol = { in.st_value, (uint32_t)MIN(size, UINT32_MAX), 0,
					 rank_of(&in, name) };
		size_t length = strnlen(name, SYMBOL_NAME_LIMIT);
		const char *version = memchr(name, '@', length);

		if (size && !symbols_add(symbols, symbol, name, version ? (size_t)(version - name) : length))
			break;
	}
	return table.data != NULL;
}

void elf_file_sort_symbols(struct symbols *symbols)
{
	uint64_t covered_until = 0;
	size_t kept = 0;

	symbols_sort(symbols);
	for (size_t i = 0; i < symbols->count; i++) {
		struct symbol symbol = symbols->items[i];

		if (symbol.rank >= RANK_HAS_SIZE)
			covered_until = symbol.address + symbol.size;
		if (symbol.rank >= RANK_HAS_SIZE || symbol.address >= covered_until)
			symbols->items[kept++] = symbol;
	}
	symbols->count = kept;
}

char *symbol_demangle(const char *name)
{
	if (*name != '_' || strnlen(name, SYMBOL_NAME_LIMIT + 1) > SYMBOL_NAME_LIMIT)
		return NULL;

	char *plain = rust_demangle(name, 0);

	return plain ? plain : cplus_demangle_v3(name, DMGL_ANSI);
}
