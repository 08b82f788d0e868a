#include "symbols/x86_instruction.h"

#include <string.h>

#include "base/macros.h"

enum {
	LONGEST_INSTRUCTION = 15,
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

/*
 * What follows each opcode: nothing (.), a ModRM byte (m), a number of one byte (b), of two or four (z), of
 * up to eight (v), of four (d) or of eight (q). B and Z have a ModRM byte first, and f does so for `test`. x
 * is refused.
 */
static const char one_byte[] = "mmmmbzxxmmmmbzxx"
			       "mmmmbzxxmmmmbzxx"
			       "mmmmbzxxmmmmbzxx"
			       "mmmmbzxxmmmmbzxx"
			       "xxxxxxxxxxxxxxxx"
			       "................"
			       "xxxmxxxxzZbBxxxx"
			       "bbbbbbbbbbbbbbbb"
			       "BZxBmmmmmmmmmmmm"
			       "..........x....."
			       "qqqq....bz......"
			       "bbbbbbbbvvvvvvvv"
			       "BBx.xxBZx.xxxxxx"
			       "mmmmxxx.mmmmmmmm"
			       "bbbbxxxxddxbxxxx"
			       "xxxxx.ff......mm";
static const char two_bytes[] = "xmxxx.xxxxxxxmxx"
				"mmmmmmmmmmmmmmmm"
				"xxxxxxxxmmmmmmmm"
				"x.xxxxxxmxBxxxxx"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"BBBBmmm.xxxxmmmm"
				"dddddddddddddddd"
				"mmmmmmmmmmmmmmmm"
				"xx.mBmxxxxxmBmmm"
				"mmxmxxmmmxBmmmmm"
				"mmBmBBBm........"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmm"
				"mmmmmmmmmmmmmmmx";

_Static_assert(sizeof(one_byte) == 257 && sizeof(two_bytes) == 257, "each opcode must have a shape");

struct reading {
	uint8_t bytes[2 * LONGEST_INSTRUCTION + 2];
	size_t used;
};

static int64_t read_signed(struct reading *reading, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, reading->bytes + reading->used, size);
	reading->used += size;
	return size && size < sizeof(number) && number >> (8 * size - 1)
		       ? (int64_t)(number | UINT64_MAX << 8 * size)
		       : (int64_t)number;
}

static void read_operands(struct reading *reading, unsigned rex, struct x86_instruction *out)
{
	unsigned byte = reading->bytes[reading->used++], mode = byte >> 6, base = byte & 7;
	bool has_index = false;

	out->reg = (byte >> 3 & 7) | (rex & REX_R ? 8 : 0);
	out->is_in_memory = mode != 3;
	if (out->is_in_memory && base == X86_RSP) {
		byte = reading->bytes[reading->used++];
		base = byte & 7;
		has_index = (byte >> 3 & 7) != X86_RSP || rex & REX_X;
	}

	bool has_no_base = mode == 0 && base == X86_RBP;

	out->rm = has_no_base || has_index ? X86_NO_REGISTER : base | (rex & REX_B ? 8 : 0);
	out->displacement = read_signed(reading, mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
}

static size_t immediate_size(char shape, const struct x86_instruction *instruction, bool is_narrow)
{
	size_t usual = is_narrow && !instruction->is_wide ? 2 : 4;

	switch (shape) {
	case 'b':
	case 'B':
		return 1;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return instruction->is_wide ? 8 : usual;
	case 'd':
		return 4;
	case 'q':
		return 8;
	case 'f':
		return instruction->reg % 8 > 1 ? 0 : instruction->opcode % 2 ? usual : 1;
	default:
		return 0;
	}
}

bool x86_decode(const uint8_t *bytes, size_t size, struct x86_instruction *out)
{
	static const uint8_t prefixes[] = {
		0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3
	};
	struct reading reading = { .used = 0 };
	bool is_narrow = false;

	size = MIN(size, LONGEST_INSTRUCTION);
	memcpy(reading.bytes, bytes, size);
	while (memchr(prefixes, reading.bytes[reading.used], sizeof(prefixes)))
		is_narrow |= reading.bytes[reading.used++] == 0x66;

	unsigned rex = reading.bytes[reading.used] >> 4 == 4 ? reading.bytes[reading.used++] : 0;
	unsigned opcode = reading.bytes[reading.used++];
	char shape = one_byte[opcode];

	if (opcode == X86_ESCAPE >> 8) {
		opcode = reading.bytes[reading.used++];
		shape = two_bytes[opcode];
		reading.used += opcode == 0x38 || opcode == 0x3a; /* A third byte follows these. */
		opcode += X86_ESCAPE;
	}
	*out = (struct x86_instruction){ .opcode = opcode,
					 .is_wide = rex & REX_W,
					 .reg = X86_NO_REGISTER,
					 .rm = (opcode & 7) | (rex & REX_B ? 8 : 0) };
	if (strchr("mBZf", shape))
		read_operands(&reading, rex, out);
	out->immediate = read_signed(&reading, immediate_size(shape, out, is_narrow));
	out->size = reading.used;
	return shape != 'x' && reading.used <= size;
}
