/* Unwinds x86-64 code that has neither tables nor frame pointers, such as musl's, by following it to its
 * return. */
#pragma once

#include "symbols/unwind.h"

/* A copy of part of a file's code. A zeroed struct is empty. */
struct x86_code {
	uint8_t *bytes;
	size_t size;
	uint64_t address;
};

/*
 * Returns the row for a thread that will go on at the address, for the caller to free. Returns NULL unless
 * the code leaves no doubt.
 */
struct unwind_row *x86_code_find_row(const struct x86_code *code, uint64_t address, bool at_return_address);
