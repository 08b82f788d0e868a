#include "symbols/elf_file.h"

#include <string.h>

/* These limits are far above any real file's. libelf would allocate for as much as a sparse file claims. */
enum {
	MOST_SEGMENTS = 256,
	LARGEST_NOTES = 64 << 10
};

static struct build_id build_id_from(const uint8_t *bytes, size_t size)
{
	struct build_id id = { "" };

	for (size_t i = 0; i < MIN(size, BUILD_ID_LIMIT); i++)
		sprintf(id.text + 2 * i, "%02x", bytes[i]);
	return id;
}

Elf *elf_file_open(int fd)
{
	Elf64_Ehdr header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_phnum > MOST_SEGMENTS || (header.e_shoff && !header.e_shnum))
		return NULL;
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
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

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	GElf_Shdr candidate;
	size_t index;
	const Elf_Data *names = elf_getshdrstrndx(elf, &index) == 0 ? string_table(elf, index) : NULL;

	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &candidate);) {
		const char *found = string_at(names, candidate.sh_name);

		if (found && strcmp(found, name) == 0 && candidate.sh_type != SHT_NOBITS) {
			*header = candidate;
			return section;
		}
	}
	return NULL;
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
	return (symbol->st_size ? 100U : 0) + 2 * (8 - (uint32_t)MIN(strspn(name, "_"), 8)) +
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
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

bool elf_file_add_symbols(Elf *elf, const char *table_name, struct symbols *symbols)
{
	struct symbol_table table = elf_file_symbol_table(elf, table_name);
	GElf_Sym in;

	for (const char *name; (name = elf_file_next_symbol(&table, &in));) {
		if (GELF_ST_TYPE(in.st_info) != STT_FUNC && GELF_ST_TYPE(in.st_info) != STT_GNU_IFUNC)
			continue;

		struct symbol symbol = { in.st_value, (uint32_t)MIN(in.st_size, UINT32_MAX), 0,
					 rank_of(&in, name) };
		size_t length = strnlen(name, SYMBOL_NAME_LIMIT);
		const char *version = memchr(name, '@', length);

		if (!symbols_add(symbols, symbol, name, version ? (size_t)(version - name) : length))
			break;
	}
	return table.data != NULL;
}
