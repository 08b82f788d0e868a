#include "symbols/python_layout.h"

#include <string.h>

#define DEBUG_COOKIE "xdebugpy"

enum {
	OLDEST_MINOR = 8,
	FIRST_WITH_DEBUG_OFFSETS = 13,
	NEWEST_MINOR = 14,
	/* The layout is settled by the first release candidate. */
	RELEASE_CANDIDATE = 0xc,
	DEBUG_FREE_THREADED = 16
};

/*
 * Up to 3.12, these are the offsets, for x86-64 and arm64 alike. From 3.13, _PyRuntime begins with a table of
 * offsets, and these are the places in that table.
 */
/* clang-format off */
static const uint16_t places[PYTHON_FIELD_COUNT][NEWEST_MINOR - OLDEST_MINOR + 1] = {
	/*                                 3.8  3.9 3.10 3.11 3.12 3.13 3.14 */
	[PYTHON_RUNTIME_INTERPRETERS] = {   32,  32,  32,  40,  40,  40,  40 },
	[PYTHON_GIL]                  = { 1152, 352, 352, 360, 384, 112, 120 },
	[PYTHON_INTERPRETER_NEXT]     = {    0,   0,   0,   0,   0,  64,  64 },
	[PYTHON_INTERPRETER_THREADS]  = {    8,   8,   8,  16,  72,  72,  72 },
	[PYTHON_THREAD_NEXT]          = {    8,   8,   8,   8,   8, 168, 192 },
	[PYTHON_THREAD_INTERPRETER]   = {   16,  16,  16,  16,  16, 176, 200 },
	[PYTHON_THREAD_ID]            = {  176, 176, 176, 152, 136, 192, 216 },
	[PYTHON_THREAD_FRAME]         = {   24,  24,  24,  56,  56, 184, 208 },
	[PYTHON_FRAME_CALLER]         = {   24,  24,  24,  48,   8, 232, 256 },
	[PYTHON_FRAME_CODE]           = {   32,  32,  32,  32,   0, 240, 264 },
	[PYTHON_FRAME_POSITION]       = {  104, 104,  96,  56,  56, 248, 272 },
	[PYTHON_FRAME_OWNER]          = {    0,   0,   0,   0,  70, 264, 288 },
	[PYTHON_CODE_FILE]            = {  104, 104, 104, 112, 112, 280, 320 },
	[PYTHON_CODE_NAME]            = {  112, 112, 112, 128, 128, 296, 336 },
	[PYTHON_CODE_LINE_TABLE]      = {  120, 120, 120, 136, 136, 304, 344 },
	[PYTHON_CODE_FIRST_LINE]      = {   40,  40,  40,  72,  68, 312, 352 },
	[PYTHON_CODE_INSTRUCTIONS]    = {    0,   0,   0, 184, 192, 344, 384 },
};
/* clang-format on */

/* Returns UINT64_MAX if the file has no such word. */
static uint64_t word_at(const struct data_symbol *symbol, size_t offset)
{
	uint64_t word = UINT64_MAX;

	if (offset + sizeof(word) <= symbol->byte_count)
		memcpy(&word, symbol->bytes + offset, sizeof(word));
	return word;
}

/* Returns 0 if unknown. Before 3.11 no variable has the version, but each release exports a new object. */
static uint16_t minor_version(const struct data_symbol *symbols)
{
	const struct data_symbol *symbol = elf_data_find(symbols, "Py_Version");

	if (symbol) {
		uint64_t version = word_at(symbol, 0);

		return version >> 24 == 3 && (version >> 4 & 0xf) >= RELEASE_CANDIDATE ? version >> 16 & 0xff
										       : 0;
	}
	/* This came with 3.11, whose Py_Version must then have been hidden. */
	if (elf_data_find(symbols, "PyExc_BaseExceptionGroup"))
		return 0;
	if (elf_data_find(symbols, "PyExc_EncodingWarning"))
		return 10;
	if (elf_data_find(symbols, "Py_GenericAliasType"))
		return 9;
	return elf_data_find(symbols, "PyPickleBuffer_Type") ? 8 : 0;
}

enum python_build python_layout_find(const struct data_symbol *symbols, uint64_t bias,
				     struct python_process *process)
{
	const struct data_symbol *code_type = elf_data_find(symbols, "PyCode_Type");

	/* A program that only uses libpython can have a copy of the type, for which its file has no bytes. */
	if (!code_type || !code_type->byte_count)
		return PYTHON_ABSENT;

	const struct data_symbol *runtime = elf_data_find(symbols, "_PyRuntime");
	uint16_t minor = minor_version(symbols);
	bool has_table = minor >= FIRST_WITH_DEBUG_OFFSETS;

	if (!runtime || minor < OLDEST_MINOR || minor > NEWEST_MINOR ||
	    (has_table && (runtime->byte_count < strlen(DEBUG_COOKIE) ||
			   memcmp(runtime->bytes, DEBUG_COOKIE, strlen(DEBUG_COOKIE)) != 0)))
		return PYTHON_UNKNOWN_VERSION;
	if (has_table && word_at(runtime, DEBUG_FREE_THREADED))
		return PYTHON_FREE_THREADED;
	*process = (struct python_process){ runtime->address + bias, code_type->address + bias,
					    .minor_version = minor };
	for (size_t field = 0; field < PYTHON_ASCII_DATA; field++) {
		uint16_t place = places[field][minor - OLDEST_MINOR];
		uint64_t offset = has_table ? word_at(runtime, place) : place;

		if (offset > UINT16_MAX)
			return PYTHON_UNKNOWN_VERSION;
		process->offsets[field] = (uint16_t)offset;
	}
	process->offsets[PYTHON_ASCII_DATA] = minor <= 11 ? 48 : 40;
	process->offsets[PYTHON_UNICODE_DATA] = minor <= 11 ? 72 : 56;
	return PYTHON_KNOWN;
}
