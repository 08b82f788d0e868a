#include "probes/registers.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"
#include "symbols/unwind.h"

#ifdef __aarch64__

int register_of_argument(unsigned index, bool in_go)
{
	return index < (in_go ? 16U : 8U) ? (int)index : -1;
}

int register_of_number(unsigned number)
{
	return number < WORD_SP ? (int)number : -1;
}

int register_of_name(const char *name)
{
	char *end;

	if (strcmp(name, "sp") == 0)
		return WORD_SP;
	if ((*name != 'x' && *name != 'w') || !isdigit((unsigned char)name[1]))
		return -1;

	unsigned long number = strtoul(name + 1, &end, 10);

	return *end || number >= WORD_SP ? -1 : (int)number;
}

#else

enum {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11
};

int register_of_argument(unsigned index, bool in_go)
{
	static const unsigned in_c_order[] = { RDI, RSI, RDX, RCX, R8, R9 };
	static const unsigned in_go_order[] = { RAX, RBX, RCX, RDI, RSI, R8, R9, R10, R11 };

	if (index >= (in_go ? ARRAY_SIZE(in_go_order) : ARRAY_SIZE(in_c_order)))
		return -1;
	return register_of_number((in_go ? in_go_order : in_c_order)[index]);
}

int register_of_number(unsigned number)
{
	static const int words[] = { 10, 11, 12, 5, WORD_SP, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0 };

	return number < ARRAY_SIZE(words) ? words[number] : -1;
}

int register_of_name(const char *name)
{
	static const char *const names[R8][4] = {
		{ "rax", "eax", "ax", "al" },  { "rcx", "ecx", "cx", "cl" },  { "rdx", "edx", "dx", "dl" },
		{ "rbx", "ebx", "bx", "bl" },  { "rsp", "esp", "sp", "spl" }, { "rbp", "ebp", "bp", "bpl" },
		{ "rsi", "esi", "si", "sil" }, { "rdi", "edi", "di", "dil" },
	};

	if (*name == 'r' && isdigit((unsigned char)name[1])) {
		char *width;
		unsigned long number = strtoul(name + 1, &width, 10);

		return number >= R8 && number < 16 && strlen(width) <= 1
			       ? register_of_number((unsigned)number)
			       : -1;
	}
	for (unsigned number = 0; number < R8; number++)
		for (size_t width = 0; width < ARRAY_SIZE(*names); width++)
			if (strcmp(name, names[number][width]) == 0)
				return register_of_number(number);
	return -1;
}

#endif
