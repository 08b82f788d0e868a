/* Any bytes as machine code to infer unwind rows from, and as the text of /proc/PID/maps. */
#include <string.h>

#include "symbols/proc_maps.h"
#include "symbols/x86_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void take(void *context, const struct mapped_file *file, bool is_moved)
{
	if (!file->path || (is_moved && !file->inode))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct x86_code code = { (uint8_t *)data, size, 0x1000 };
	SCOPED(free) char *text = strndup((const char *)data, size);

	for (uint64_t offset = 0; offset < MIN(size, 8); offset++)
		free(x86_code_find_row(&code, code.address + offset, offset % 2));
	proc_maps_list_code(text, take, NULL);
	return 0;
}
