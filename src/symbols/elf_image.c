#include "symbols/elf_image.h"
#include "codec/codec.h"

#include <libiberty/demangle.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "symbols/files.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define LARGEST_CHECKSUMMED (2 * GIB)

enum {
	ENTRY_CODE_SIZE = 128,
	LARGEST_BARE_FUNCTION = 4096,
	/* This covers the map's slots, and what libdw keeps of the entry that a pc_info came from. */
	PC_INFO_OVERHEAD = 160
};

struct debug_link {
	char name[NAME_MAX + 1];
	uint32_t checksum;
	struct stat of_image;
};

static struct debug_link read_debug_link(Elf *elf, int fd)
{
	struct debug_link link = { .name = "" };
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, ".gnu_debuglink", &header);
	const Elf_Data *data = section ? elf_file_data(section) : NULL;

	fstat(fd, &link.of_image);
	if (data && data->d_size > sizeof(link.checksum)) {
		size_t name_size = data->d_size - sizeof(link.checksum);

		snprintf(link.name, sizeof(link.name), "%.*s", (int)name_size, (const char *)data->d_buf);
		memcpy(&link.checksum, (const char *)data->d_buf + name_size, sizeof(link.checksum));
	}
	return link;
}

static bool has_checksum(int fd, uint32_t expected)
{
	unsigned char bytes[16 << 10];
	uint32_t checksum = 0;
	uint64_t done = 0;

	for (ssize_t count; done < LARGEST_CHECKSUMMED && (count = read(fd, bytes, sizeof(bytes))) > 0;
	     done += (uint64_t)count)
		checksum = codec_crc32(checksum, bytes, (uint32_t)count);
	return checksum == expected;
}

/*
 * Returns whether a debug file may name the image's functions. Every process that maps the file shares its
 * image, while any of them can choose its own root, and anyone can copy a build id. A FUSE server can claim
 * any owner.
 */
static bool may_name(int fd, const struct stat *of_image)
{
	struct stat status;

	return files_is_trusted(fd, of_image->st_uid) &&
	       (files_system_of(fd) != FUSE_SUPER_MAGIC ||
		(fstat(fd, &status) == 0 && status.st_dev == of_image->st_dev));
}

static bool try_debug_file(struct elf_image *image, int root, const char *path, const struct debug_link *link)
{
	SCOPED(close) int handle = files_find_in(root, path, true);
	SCOPED(close) int fd = files_open_handle(handle);

	if (fd >= 0 && !may_name(fd, &link->of_image)) {
		image->refused_debug_file = true;
		return false;
	}

	SCOPED(elf_end) Elf *elf = fd < 0 ? NULL : elf_file_open(fd);

	if (!elf || !(image->build_id.text[0] ? strcmp(elf_file_build_id(elf).text, image->build_id.text) == 0
					      : has_checksum(fd, link->checksum)))
		return false;
	image->oversized_tables += elf_file_count_oversized(elf);
	cfi_load_debug_frame(&image->cfi, elf);
	elf_data_add_symbols(&image->data_symbols, elf, ".symtab", image->elf);
	return elf_file_add_symbols(elf, ".symtab", &image->symbols);
}

/* Looks for the debug file in the places where gdb does. */
static void load_debug_file(struct elf_image *image, const struct debug_search *search,
			    struct debug_link link)
{
	static const char *const places[][2] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_DIRECTORY, "/" } };
	const char *id = image->build_id.text, *slash = strrchr(search->path, '/');
	char path[2 * PATH_MAX];

	for (const int *root = search->roots; root < search->roots + ARRAY_SIZE(search->roots); root++) {
		snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id,
			 *id ? id + 2 : "");
		if (*id && try_debug_file(image, *root, path, &link))
			return;
		for (size_t i = 0; slash && *link.name && i < ARRAY_SIZE(places); i++) {
			snprintf(path, sizeof(path), "%s%.*s%s%s", places[i][0], (int)(slash - search->path),
				 search->path, places[i][1], link.name);
			if (try_debug_file(image, *root, path, &link))
				return;
		}
	}
}

static void load_layout(struct elf_image *image, Elf *elf)
{
	static const char *const stub_sections[STUB_SECTIONS] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	GElf_Ehdr header;
	GElf_Phdr segment;

	for (size_t i = 0, count = 0;
	     count < ELF_IMAGE_SEGMENTS && elf_file_next_segment(elf, PT_LOAD, &i, &segment);)
		if (segment.p_flags & PF_X)
			image->segments[count++] = segment;
	for (size_t i = 0; i < STUB_SECTIONS; i++)
		elf_file_section(elf, stub_sections[i], &image->stubs[i]);
	if (gelf_getehdr(elf, &header))
		image->entry = header.e_entry;
	image->build_id = elf_file_build_id(elf);
}

/* `elf` is a temporary handle, so that libelf's copies of the tables are freed with it. */
static void load(struct elf_image *image, Elf *elf, int fd, const struct debug_search *search)
{
	load_layout(image, elf);
	image->oversized_tables = elf_file_count_oversized(elf);
	image->go = go_table_load(elf, &image->is_unreadable_go);
	if (!image->go)
		cfi_load_debug_frame(&image->cfi, elf);
	elf_data_add_symbols(&image->data_symbols, elf, ".dynsym", elf);
	elf_data_add_symbols(&image->data_symbols, elf, ".symtab", elf);
	if (!elf_file_add_symbols(elf, ".symtab", &image->symbols) && search)
		load_debug_file(image, search, read_debug_link(elf, fd));
	if (!image->symbols.count)
		elf_file_add_symbols(elf, ".dynsym", &image->symbols);
	symbols_sort(&image->symbols);
}

/* With no section to go by, libdw reads the whole file, however large, and leaks what was read before. */
static bool read_whole_for_tables(struct elf_image *image, Elf *elf, int fd)
{
	struct stat status;

	if (!elf_file_next_segment(elf, PT_GNU_EH_FRAME, &(size_t){ 0 }, &(GElf_Phdr){ 0 }) ||
	    fstat(fd, &status) < 0)
		return false;
	image->oversized_tables += (uint64_t)status.st_size > LARGEST_SECTION;
	if ((uint64_t)status.st_size > LARGEST_SECTION || !elf_rawfile(image->elf, NULL))
		return false;
	image->cfi.memory += (size_t)status.st_size;
	return true;
}

struct elf_image *elf_image_load(int fd, const struct debug_search *search)
{
	SCOPED(elf_end) Elf *elf = elf_file_open(fd);
	struct elf_image *image = elf ? calloc(1, sizeof(*image)) : NULL;

	if (!image || !(image->elf = elf_file_open(fd))) {
		free(image);
		return NULL;
	}
	load(image, elf, fd, search);
	if (elf_file_section(elf, ".eh_frame", &(GElf_Shdr){ 0 }) || read_whole_for_tables(image, elf, fd))
		cfi_load_eh_frame(&image->cfi, image->elf);
	elf_cntl(image->elf, ELF_C_FDDONE);
	return image;
}

/* Every 64-bit process has the same vDSO as we do. Its section headers come last. */
struct elf_image *elf_image_load_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct elf_image *image = header ? calloc(1, sizeof(*image)) : NULL;
	size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

	elf_version(EV_CURRENT);
	if (!image || !(image->bytes = malloc(size)) ||
	    !(image->elf = elf_memory(memcpy(image->bytes, header, size), size))) {
		elf_image_free(image);
		return NULL;
	}
	load(image, image->elf, -1, NULL);
	cfi_load_eh_frame(&image->cfi, image->elf);
	return image;
}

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

/* Fills in `info`, and returns the name of the address's function, or "". */
static const char *identify(const struct elf_image *image, uint64_t address, struct pc_info *info)
{
	const struct symbol *symbol = symbols_find(&image->symbols, address);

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
	/* A symbol with no size must not lend its name to stripped code after it. */
	if (!symbol || (!symbol->size && (info->row ? symbol->address < info->function
						    : address - symbol->address > LARGEST_BARE_FUNCTION)))
		return "";
	info->function = symbol->address;
	return symbol_name(&image->symbols, symbol);
}

static char *demangle(const char *name)
{
	char *plain = *name == '_' ? rust_demangle(name, 0) : NULL;

	return plain || *name != '_' ? plain : cplus_demangle_v3(name, DMGL_ANSI);
}

const struct pc_info *elf_image_find_pc_info(struct elf_image *image, uint64_t offset)
{
	struct pc_info *info = map_get(&image->pc_infos, offset), found = { 0 };
	uint64_t address;

	if (info || !elf_image_address_of(image, offset, &address))
		return info;

	const char *name = identify(image, address, &found);
	SCOPED(free) char *plain = demangle(name);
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
	image->pc_infos_memory +=
		PC_INFO_OVERHEAD + length + (info->row ? info->row->count * sizeof(struct unwind_op) : 0);
	return info;
}

static void free_pc_info(void *info)
{
	free(((struct pc_info *)info)->row);
	free(info);
}

void elf_image_forget_pc_infos(struct elf_image *image)
{
	map_release(&image->pc_infos, free_pc_info);
	image->pc_infos_memory = 0;
}

size_t elf_image_memory(const struct elf_image *image)
{
	return sizeof(*image) + symbols_memory(&image->symbols) + go_table_memory(image->go) +
	       image->cfi.memory + image->pc_infos_memory;
}

void elf_image_free(void *pointer)
{
	struct elf_image *image = pointer;

	if (!image)
		return;
	elf_image_forget_pc_infos(image);
	symbols_release(&image->symbols);
	elf_data_free(image->data_symbols);
	cfi_release(&image->cfi);
	go_table_free(image->go);
	elf_end(image->elf);
	free(image->bytes);
	free(image);
}
