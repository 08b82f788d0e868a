/* Recognizes a CPython interpreter in a file, and knows where each version keeps what the walker reads. */
#pragma once

#include "python_records.h"
#include "symbols/elf_data.h"

enum python_build {
	PYTHON_ABSENT,
	PYTHON_KNOWN,
	PYTHON_UNKNOWN_VERSION,
	PYTHON_FREE_THREADED
};

/* `bias` turns the file's addresses into the process's. *process is valid only for PYTHON_KNOWN. */
enum python_build python_layout_find(const struct data_symbol *symbols, uint64_t bias,
				     struct python_process *process);
