/* Any bytes as a Go program and as its stacks: its table of functions, and a step up from each of them. */
#include <string.h>
#include <sys/mman.h>

#include "symbols/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
	STACK_BASE = 1 << 20,
	MOST_FUNCTIONS = 32
};

static void step_from(struct elf_image *image, uint64_t address, const struct stack_copy *copy)
{
	static struct frame_list list;
	static struct address_spaces spaces;
	static union {
		struct dso dso;
		char room[sizeof(struct dso) + 1];
	} file;
	struct walk walk = {
		.copy = copy,
		.spaces = &spaces,
		.list = &list,
		.state = { .pc = address, .at_return_address = address & 1 },
		.pc = address,
		.vma = &(struct vma){ .dso = &file.dso },
		.offset = address - image->segments[0].p_vaddr + image->segments[0].p_offset,
		.image = image,
	};

	walk.info = elf_image_find_pc_info(image, walk.offset);
	walk.state.registers[REGISTER_SP] = STACK_BASE;
	walk.state.registers[REGISTER_FP] = STACK_BASE + 16;
	frame_list_clear(&list);
	go_runtime.step(&walk, NULL);
	free(stack_new(&(struct stack){ .depth = list.depth }, list.frames));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct stack_copy other = { .base = 2 * STACK_BASE, .present = 1 };
	static struct stack_copy copy = {
		.base = STACK_BASE, .present = 1, .other = &other, .other_sp = 2 * STACK_BASE
	};
	SCOPED(close) int fd = memfd_create("program", 0);

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();

	struct elf_image *image =
		elf_image_load(fd, &(struct debug_search){ .roots = { -1, -1 }, .path = "/program" });

	for (size_t i = 0; image && image->go && i < MIN(go_table_count(image->go), MOST_FUNCTIONS); i++) {
		struct go_function function = go_table_function(image->go, i);

		for (uint64_t word = 0, pc = function.address + 1; word < 8; word++) {
			memcpy(copy.bytes + word * sizeof(pc), &pc, sizeof(pc));
			memcpy(other.bytes + word * sizeof(pc), &pc, sizeof(pc));
		}
		for (uint64_t offset = 0; offset < 16; offset += 3)
			step_from(image, function.address + offset, &copy);
	}
	elf_image_free(image);
	return 0;
}
