/* Any bytes as a mapped file: its names, its lines, its tables, and unwinding by what they say. */
#include <string.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "symbols/elf_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct stack_copy copy = { .base = 1 << 20, .present = 3 };
	SCOPED(close) int fd = memfd_create("image", 0);
	uint64_t words[REGISTER_WORDS];

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();

	struct elf_image *image = elf_image_load(
		fd, &(struct debug_search){ .roots = { -1, -1 }, .path = "/image", .room = 8 * MIB });

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = copy.base + 64;
	for (uint64_t offset = 0; image && offset < size; offset += offset < 512 ? 3 : 23) {
		const struct pc_info *pc_info = elf_image_find_pc_info(image, offset);
		struct unwind_state state = { .pc = offset };

		memcpy(state.registers, words, sizeof(state.registers));
		if (pc_info && pc_info->row)
			unwind_by_row(&state, pc_info->row, &copy);
	}
	elf_image_free(image);
	return 0;
}
