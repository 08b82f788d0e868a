#include "symbols/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "symbols/elf_file.h"

enum {
	ROW_OP_LIMIT = 192
};

struct row_builder {
	struct unwind_op ops[ROW_OP_LIMIT];
	size_t count;
	bool failed;
};

/* This is the smallest ELF file that libdw accepts. The section's bytes follow it. */
struct debug_file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[3];
	char names[16];
};

/* Linkers write the table in only one of the encodings that the format allows. */
static void load_index(struct cfi *cfi, Elf *elf)
{
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	GElf_Phdr segment;

	for (size_t i = 0; elf_file_next_segment(elf, PT_GNU_EH_FRAME, &i, &segment);) {
		Elf_Data *data = segment.p_filesz <= LARGEST_SECTION
					 ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
								segment.p_filesz, ELF_T_WORD)
					 : NULL;
		const int32_t *words = data ? data->d_buf : NULL;

		if (!words || data->d_size < 3 * sizeof(*words) || memcmp(words, usual, sizeof(usual)) != 0)
			return;
		cfi->index = words + 3;
		cfi->index_count = MIN((uint32_t)words[2], (data->d_size / sizeof(*words) - 3) / 2);
		cfi->index_base = segment.p_vaddr;
		cfi->memory += 2 * data->d_size;
		return;
	}
}

void cfi_load_eh_frame(struct cfi *cfi, Elf *elf)
{
	GElf_Shdr frames = { 0 }, index = { 0 };

	elf_file_section(elf, ".eh_frame", &frames);
	elf_file_section(elf, ".eh_frame_hdr", &index);
	if (frames.sh_size > LARGEST_SECTION || index.sh_size > LARGEST_SECTION)
		return;
	cfi->eh_frame = dwarf_getcfi_elf(elf);
	cfi->memory += frames.sh_size;
	load_index(cfi, elf);
}

void cfi_load_debug_frame(struct cfi *cfi, Elf *elf, int fd)
{
	uint64_t size = cfi->debug_file ? 0 : elf_file_inflated_size(elf, fd, ".debug_frame");
	struct debug_file file = { .names = "\0.debug_frame" };
	SCOPED(free) char *bytes = size && size <= LARGEST_SECTION ? malloc(sizeof(file) + size) : NULL;

	if (!bytes || !gelf_getehdr(elf, &file.header) ||
	    !elf_file_inflate(elf, fd, ".debug_frame", (uint8_t *)bytes + sizeof(file), size))
		return;
	file.header.e_phoff = file.header.e_phnum = 0;
	file.header.e_shoff = offsetof(struct debug_file, sections);
	file.header.e_shnum = ARRAY_SIZE(file.sections);
	file.header.e_shstrndx = 1;
	file.sections[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					 .sh_offset = offsetof(struct debug_file, names),
					 .sh_size = sizeof(file.names) };
	file.sections[2] = (Elf64_Shdr){
		.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = sizeof(file), .sh_size = size
	};
	memcpy(bytes, &file, sizeof(file));
	cfi->debug_file = MOVE(bytes);
	cfi->debug_elf = elf_memory(cfi->debug_file, sizeof(file) + size);
	cfi->debug = cfi->debug_elf ? dwarf_begin_elf(cfi->debug_elf, DWARF_C_READ, NULL) : NULL;
	cfi->memory += 4 * size;
}

static void add_op(struct row_builder *builder, uint8_t atom, uint64_t source, uint64_t number)
{
	if (builder->count == ROW_OP_LIMIT || source >= REGISTER_COUNT)
		builder->failed = true;
	else
		builder->ops[builder->count++] =
			(struct unwind_op){ (int64_t)number, atom, (uint8_t)source, TARGET_NONE };
}

/* Folds the many spellings of a constant and of a register into one each. */
static void add_dwarf_op(struct row_builder *builder, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		add_op(builder, DW_OP_consts, 0, op->atom - (uint64_t)DW_OP_lit0);
	else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		add_op(builder, DW_OP_consts, 0, op->number);
	else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		add_op(builder, DW_OP_bregx, op->atom - (uint64_t)DW_OP_breg0, op->number);
	else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
		add_op(builder, DW_OP_bregx, op->number, op->atom == DW_OP_bregx ? op->number2 : 0);
	else if (op->atom != DW_OP_stack_value)
		add_op(builder, op->atom, 0, op->number);
}

/* A register's rule gives its place in memory, unless it says otherwise. */
static void add_rule(struct row_builder *builder, uint8_t target, const Dwarf_Op *ops, size_t count)
{
	size_t first = builder->count;

	for (size_t i = 0; i < count; i++)
		add_dwarf_op(builder, &ops[i]);
	if (target != TARGET_CFA && ops[count - 1].atom != DW_OP_stack_value &&
	    ops[count - 1].atom != DW_OP_regx)
		add_op(builder, DW_OP_deref, 0, 0);
	if (builder->count > first)
		builder->ops[builder->count - 1].target = target;
}

static struct unwind_row *row_of(Dwarf_Frame *frame, uint64_t *start)
{
	struct row_builder builder = { .count = 0 };
	struct unwind_row header = { 0 };
	Dwarf_Op room[3], *ops = NULL;
	size_t count = 0;
	int return_column = dwarf_frame_info(frame, start, NULL, &header.is_signal_frame);

	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return NULL;
	add_rule(&builder, TARGET_CFA, ops, count);
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if (dwarf_frame_register(frame, number == REGISTER_RETURN ? return_column : number, room,
					 &ops, &count))
			return NULL;
		if (count)
			add_rule(&builder, (uint8_t)number, ops, count);
		else if (number == REGISTER_RETURN)
			/* The return address is undefined, and not merely unchanged. */
			header.is_outermost = ops != NULL;
	}

	struct unwind_row *row =
		builder.failed ? NULL : malloc(sizeof(*row) + builder.count * sizeof(*builder.ops));

	if (row) {
		header.count = (uint16_t)builder.count;
		*row = header;
		memcpy(row->ops, builder.ops, builder.count * sizeof(*builder.ops));
	}
	return row;
}

static void find_function(const struct cfi *cfi, uint64_t address, uint64_t *function)
{
	size_t after = PARTITION_POINT(i, cfi->index_count,
				       cfi->index_base + (uint64_t)cfi->index[2 * i] <= address);

	if (after)
		*function = cfi->index_base + (uint64_t)cfi->index[2 * (after - 1)];
}

struct unwind_row *cfi_find_row(const struct cfi *cfi, uint64_t address, uint64_t *function)
{
	SCOPED(free) Dwarf_Frame *frame = NULL;
	bool in_eh_frame = cfi->eh_frame && dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) == 0;

	if (!in_eh_frame &&
	    (!cfi->debug || dwarf_cfi_addrframe(dwarf_getcfi(cfi->debug), address, &frame) != 0))
		return NULL;

	struct unwind_row *row = row_of(frame, function);

	if (in_eh_frame)
		find_function(cfi, address, function);
	return row;
}

void cfi_take_debug_frame(struct cfi *cfi, struct cfi *other)
{
	if (cfi->debug_file || !other->debug_file)
		return;
	cfi->debug_file = MOVE(other->debug_file);
	cfi->debug_elf = MOVE(other->debug_elf);
	cfi->debug = MOVE(other->debug);
	cfi->memory += other->memory;
}

void cfi_release(struct cfi *cfi)
{
	dwarf_cfi_end(cfi->eh_frame);
	dwarf_end(cfi->debug);
	elf_end(cfi->debug_elf);
	free(cfi->debug_file);
}
