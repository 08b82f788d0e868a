#include "symbols/go_module.h"

#include <string.h>

enum {
	/* The names follow the table's header, after some padding. */
	LARGEST_HEADER = 256
};

bool go_module_is_in(Elf *elf)
{
	GElf_Shdr header;

	return elf_file_section(elf, ".go.buildinfo", &header) ||
	       elf_file_section(elf, ".gopclntab", &header);
}

static bool has_lengths_of_module(const uint64_t *words)
{
	for (size_t slice = GO_MODULE_NAMES; slice <= GO_MODULE_INDEX; slice += 3)
		if (!words[slice + 1] || words[slice + 1] != words[slice + 2] ||
		    words[slice + 1] > UINT32_MAX)
			return false;
	return true;
}

static bool has_addresses_of_module(const uint64_t *words)
{
	return words[GO_MODULE_HEADER] &&
	       words[GO_MODULE_NAMES] - words[GO_MODULE_HEADER] <= LARGEST_HEADER &&
	       words[GO_MODULE_INDEX] == words[GO_MODULE_FUNCTIONS] &&
	       words[GO_MODULE_FIRST_PC] < words[GO_MODULE_END_PC];
}

/* Some linkers leave a position-independent file's pointers at zero, and have them only as relocations. */
static void relocate(Elf *elf, uint64_t address, uint64_t *words, size_t count)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, ".rela.dyn", &header);
	Elf_Data *data = section ? elf_file_data(section) : NULL;
	GElf_Rela entry;

	for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
		uint64_t index = (entry.r_offset - address) / sizeof(*words);

		if (index < count && !GELF_R_SYM(entry.r_info))
			words[index] = (uint64_t)entry.r_addend;
	}
}

static bool find_in_section(Elf *elf, const char *name, struct go_module *module)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, name, &header);
	const Elf_Data *data = section ? elf_file_data(section) : NULL;
	size_t count = data ? data->d_size / sizeof(uint64_t) : 0;
	SCOPED(free) uint64_t *words = count ? calloc(count + GO_MODULE_WORDS, sizeof(*words)) : NULL;

	if (!words)
		return false;
	memcpy(words, data->d_buf, count * sizeof(*words));
	relocate(elf, header.sh_addr, words, count);
	for (size_t i = 0; i < count; i++) {
		if (has_lengths_of_module(words + i) && has_addresses_of_module(words + i)) {
			memcpy(module->words, words + i, sizeof(module->words));
			return true;
		}
	}
	return false;
}

/* It has a section of its own from Go 1.26. */
bool go_module_find(Elf *elf, struct go_module *module)
{
	return find_in_section(elf, ".go.module", module) || find_in_section(elf, ".noptrdata", module);
}

const uint8_t *go_module_read(Elf *elf, uint64_t address, size_t *size)
{
	GElf_Phdr segment;

	for (size_t i = 0; elf_file_next_segment(elf, PT_LOAD, &i, &segment);) {
		uint64_t offset = address - segment.p_vaddr;

		if (offset >= segment.p_filesz)
			continue;
		*size = MIN(*size, segment.p_filesz - offset);

		const Elf_Data *data =
			*size > LARGEST_SECTION
				? NULL
				: elf_getdata_rawchunk(elf, (int64_t)(segment.p_offset + offset), *size,
						       ELF_T_BYTE);

		return data ? data->d_buf : NULL;
	}
	return NULL;
}
