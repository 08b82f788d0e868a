#include "symbols/elf_image.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* libc is linked last, so that of a large static program lies in this much at the end of its code. */
#define LARGEST_CODE_COPY MIB

/* A file that is being loaded. `elf` is a temporary handle, so that libelf's copies of tables go with it. */
struct loading {
	struct elf_image *image;
	Elf *elf;
	int fd;
	const struct debug_search *search;
};

static bool has_section(Elf *elf, const char *name)
{
	return elf_file_section(elf, name, &(GElf_Shdr){ 0 });
}

static bool has_segment(Elf *elf, uint32_t type)
{
	return elf_file_next_segment(elf, type, &(size_t){ 0 }, &(GElf_Phdr){ 0 });
}

static void load_lines(const struct loading *loading, struct debug_sections file)
{
	struct elf_image *image = loading->image;
	SCOPED(close)
	int fd = debug_files_find_supplement(file.elf, loading->fd, loading->search,
					     &image->refused_debug_file);
	SCOPED(elf_end) Elf *supplement = fd < 0 ? NULL : elf_file_open(fd);

	image->lines =
		source_lines_load(file, (struct debug_sections){ supplement, fd }, loading->search->room);
	image->lacks_lines = !image->lines;
}

/* Takes what the image still lacks from the file itself, or from its debug file. */
static void load_debug_parts(const struct loading *loading, Elf *elf, int fd)
{
	struct elf_image *image = loading->image;

	image->oversized_tables += elf_file_count_oversized(elf);
	if (!image->has_symtab) {
		elf_data_add_symbols(&image->data_symbols, elf, ".symtab", loading->elf);
		elf_data_add_variables(&image->variables, elf, ".symtab");
		image->has_symtab = elf_file_add_symbols(elf, ".symtab", &image->symbols);
	}
	/* Go's own table has its frames and lines. */
	if (image->go)
		return;
	cfi_load_debug_frame(&image->cfi, elf, fd);
	if (loading->search && !image->has_dwarf && (image->has_dwarf = has_section(elf, ".debug_line")))
		load_lines(loading, (struct debug_sections){ elf, fd });
}

static void load_debug_file(const struct loading *loading)
{
	SCOPED(close)
	int fd = debug_files_find(loading->elf, loading->fd, loading->search,
				  &loading->image->refused_debug_file);
	SCOPED(elf_end) Elf *elf = fd < 0 ? NULL : elf_file_open(fd);

	if (elf)
		load_debug_parts(loading, elf, fd);
}

/* MiniDebugInfo has the functions that .dynsym lacks. */
static void load_mini_symbols(struct elf_image *image, Elf *elf)
{
	SCOPED(free) char *bytes = NULL;
	size_t size = elf_file_unpack_mini(elf, &bytes);
	SCOPED(elf_end) Elf *mini = elf_file_open_bytes(bytes, size);

	if (mini)
		elf_file_add_symbols(mini, ".symtab", &image->symbols);
}

/* musl has no unwind tables. It is in a file that needs no loader and no library, and has no note of glibc's.
 */
static bool may_hold_musl(const struct elf_image *image, Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) && header.e_machine == EM_X86_64 && !image->go && image->entry &&
	       !has_segment(elf, PT_INTERP) && !has_section(elf, ".note.ABI-tag") &&
	       !has_section(elf, ".gnu.version");
}

static void load_code(struct elf_image *image, int fd)
{
	const GElf_Phdr *text = image->segments;
	size_t size = MIN(text->p_filesz, LARGEST_CODE_COPY), skipped = text->p_filesz - size;
	SCOPED(free) uint8_t *bytes = size ? malloc(size) : NULL;

	if (bytes && pread(fd, bytes, size, (off_t)(text->p_offset + skipped)) == (ssize_t)size)
		image->code = (struct x86_code){ MOVE(bytes), size, text->p_vaddr + skipped };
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
	if (elf_file_next_segment(elf, PT_LOAD, &(size_t){ 0 }, &segment))
		image->base = segment.p_vaddr - segment.p_offset;
	for (size_t i = 0; i < STUB_SECTIONS; i++)
		elf_file_section(elf, stub_sections[i], &image->stubs[i]);
	if (gelf_getehdr(elf, &header))
		image->entry = header.e_entry;
	image->build_id = elf_file_build_id(elf);
}

static void load(const struct loading *loading)
{
	struct elf_image *image = loading->image;
	Elf *elf = loading->elf;

	load_layout(image, elf);
	image->go = go_table_load(elf, &image->is_unreadable_go);
	elf_data_add_symbols(&image->data_symbols, elf, ".dynsym", elf);
	load_debug_parts(loading, elf, loading->fd);
	if (loading->search && elf_image_lacks_debug_file(image))
		load_debug_file(loading);
	if (!image->symbols.count) {
		load_mini_symbols(image, elf);
		elf_file_add_symbols(elf, ".dynsym", &image->symbols);
		elf_data_add_variables(&image->variables, elf, ".dynsym");
	}
	symbols_sort(&image->variables);
	elf_file_sort_symbols(&image->symbols);
	if (may_hold_musl(image, elf))
		load_code(image, loading->fd);
}

/* With no section to go by, libdw reads the whole file, however large, and leaks what was read before. */
static bool read_whole_for_tables(struct elf_image *image, Elf *elf, int fd)
{
	struct stat status;

	if (!has_segment(elf, PT_GNU_EH_FRAME) || fstat(fd, &status) < 0)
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
	load(&(struct loading){ image, elf, fd, search });
	/* A file that was fetched is a debug file, whose segments are only listed. */
	if (!search->fetch && (has_section(elf, ".eh_frame") || read_whole_for_tables(image, elf, fd)))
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
	load(&(struct loading){ image, image->elf, -1, NULL });
	cfi_load_eh_frame(&image->cfi, image->elf);
	return image;
}

static void move_symbols(struct symbols *to, struct symbols *from)
{
	symbols_release(to);
	*to = *from;
	*from = (struct symbols){ 0 };
}

void elf_image_take_debug_parts(struct elf_image *image, struct elf_image *debug)
{
	elf_image_forget_pc_infos(image);
	if (!image->has_symtab && debug->has_symtab) {
		move_symbols(&image->symbols, &debug->symbols);
		move_symbols(&image->variables, &debug->variables);
		image->has_symtab = true;
	}
	if (image->go)
		return;
	cfi_take_debug_frame(&image->cfi, &debug->cfi);
	if (!image->has_dwarf) {
		image->has_dwarf = debug->has_dwarf;
		image->lacks_lines = debug->lacks_lines;
		image->lines = MOVE(debug->lines);
	}
}

size_t elf_image_memory(const struct elf_image *image)
{
	return sizeof(*image) + symbols_memory(&image->symbols) + symbols_memory(&image->variables) +
	       go_table_memory(image->go) + image->cfi.memory + image->code.size +
	       elf_image_pc_infos_memory(image);
}

void elf_image_free(void *pointer)
{
	struct elf_image *image = pointer;

	if (!image)
		return;
	elf_image_forget_pc_infos(image);
	symbols_release(&image->symbols);
	symbols_release(&image->variables);
	elf_data_free(image->data_symbols);
	cfi_release(&image->cfi);
	source_lines_free(image->lines);
	free(image->code.bytes);
	go_table_free(image->go);
	elf_end(image->elf);
	free(image->bytes);
	free(image);
}
