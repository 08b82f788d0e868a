/*
 * look_up FILE: for each address on standard input, in hex, prints in JSON what stacks would say
 * of it. `table` and `inferred` give the CFA by the file's unwind table and by its code, as a register and an
 * offset.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/json.h"
#include "symbols/elf_image.h"

static void put_cfa(struct json *json, const char *key, const struct unwind_row *row)
{
	json_begin_array(json, key);
	if (row && row->count && row->ops->target == TARGET_CFA) {
		json_uint(json, NULL, row->ops->source);
		json_int(json, NULL, row->ops->number);
	}
	json_end_array(json);
}

static void put_frames(struct json *json, const struct pc_info *info)
{
	json_begin_array(json, "frames");
	for (size_t i = 0; i < info->frame_count; i++) {
		json_begin_array(json, NULL);
		json_string(json, NULL, info->frames[i].name);
		json_string(json, NULL, info->frames[i].source);
		json_uint(json, NULL, info->frames[i].line);
		json_end_array(json);
	}
	json_end_array(json);
}

int main(int argc, char **argv)
{
	SCOPED(close) int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	SCOPED(close) int root = open("/", O_PATH);
	struct debug_search search = { .roots = { root, -1 }, .path = argv[argc - 1], .room = 40 * MIB };
	struct elf_image *image = elf_image_load(fd, &search);
	struct json json = { .out = stdout };
	char line[64];

	if (!image)
		return 1;

	const GElf_Phdr *text = image->segments;
	SCOPED(free) uint8_t *bytes = malloc(text->p_filesz);
	struct x86_code code = { bytes,
				 (size_t)MAX(pread(fd, bytes, text->p_filesz, (off_t)text->p_offset), 0),
				 text->p_vaddr };

	json_begin_array(&json, NULL);
	while (fgets(line, sizeof(line), stdin)) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16), offset;
		const struct pc_info *info = elf_image_offset_of(image, address, &offset)
						     ? elf_image_find_pc_info(image, offset)
						     : NULL;
		/* An address with an "r" after it lies in the last byte of a call. */
		SCOPED(free)
		struct unwind_row *inferred =
			x86_code_find_row(&code, address + (*rest == 'r'), *rest == 'r');

		if (!info)
			abort();
		json_begin_object(&json, NULL);
		json_string(&json, "name", info->name);
		json_bool(&json, "lacks_lines", image->lacks_lines);
		put_frames(&json, info);
		put_cfa(&json, "table", info->row);
		put_cfa(&json, "inferred", inferred);
		json_end_object(&json);
	}
	json_end_array(&json);
	elf_image_free(image);
	return 0;
}
