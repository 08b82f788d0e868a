/* Finds the runtime's own description of a Go program, `moduledata`, which says where its tables are. */
#pragma once

#include "symbols/elf_file.h"

/* These are its words. A slice takes three: the address, the length and the capacity. */
enum {
	GO_MODULE_HEADER = 0,
	GO_MODULE_NAMES = 1,
	GO_MODULE_UNITS = 4,
	GO_MODULE_FILES = 7,
	GO_MODULE_VALUES = 10,
	GO_MODULE_FUNCTIONS = 13,
	GO_MODULE_INDEX = 16,
	GO_MODULE_FIRST_PC = 20,
	GO_MODULE_END_PC = 21,
	GO_MODULE_TEXT = 22,
	/* One word from here on is the base of the functions' data. Which one depends on the version. */
	GO_MODULE_FIRST_DATA_BASE = 38,
	GO_MODULE_WORDS = 48
};

struct go_module {
	uint64_t words[GO_MODULE_WORDS];
};

bool go_module_is_in(Elf *elf);

/* Returns false if the file has none that is laid out as Go 1.16 and later do it. */
bool go_module_find(Elf *elf, struct go_module *module);

/* Returns what the file has at an address, and cuts *size where its segment ends. It lasts as `elf` does. */
const uint8_t *go_module_read(Elf *elf, uint64_t address, size_t *size);
