#include "probes/instructions.h"

#include <string.h>

#include "base/dynamic_library.h"
#include "probes/registers.h"

#ifdef __aarch64__

struct instruction_decoder {
	char unused;
};

/* An instruction has that kind if its bits under the mask are these. Its offset counts words. */
static const struct encoding {
	uint32_t mask;
	uint32_t bits;
	enum instruction_kind kind;
	uint8_t offset_shift;
	uint8_t offset_width;
} encodings[] = {
	{ 0xfffffc1f, 0xd65f0000, INSTRUCTION_RETURN, 0, 0 },
	{ 0xfffffbff, 0xd65f0bff, INSTRUCTION_RETURN, 0, 0 },
	{ 0xfffffc1f, 0xd61f0000, INSTRUCTION_INDIRECT_JUMP, 0, 0 },
	{ 0xffffff3f, 0xd503241f, INSTRUCTION_LANDING, 0, 0 },
	{ 0xfc000000, 0x94000000, INSTRUCTION_CALL, 0, 26 },
	{ 0xfc000000, 0x14000000, INSTRUCTION_JUMP, 0, 26 },
	{ 0xff000000, 0x54000000, INSTRUCTION_BRANCH, 5, 19 },
	{ 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 5, 19 },
	{ 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 5, 14 },
	{ 0x3b000000, 0x18000000, INSTRUCTION_LITERAL, 5, 19 },
};

int instruction_decoder_open(struct instruction_decoder **out, struct schedscope_error *err)
{
	return (*out = malloc(sizeof(**out))) ? 0 : error_no_memory(err);
}

bool instruction_decode(const struct instruction_decoder *decoder, const uint8_t *bytes, size_t size,
			uint64_t address, struct instruction *out)
{
	uint32_t word;

	if (size < sizeof(word) || address % sizeof(word))
		return false;
	memcpy(&word, bytes, sizeof(word));
	*out = (struct instruction){ .address = address, .length = sizeof(word) };
	for (const struct encoding *each = encodings; each < encodings + ARRAY_SIZE(encodings); each++) {
		if ((word & each->mask) != each->bits)
			continue;
		out->kind = each->kind;
		out->word = (int8_t)register_of_number(word >> 5 & 31);
		if (each->offset_width) {
			int32_t offset = (int32_t)(word << (32 - each->offset_shift - each->offset_width)) >>
					 (32 - each->offset_width);

			out->target = address + (uint64_t)offset * sizeof(word);
		}
		break;
	}
	return true;
}

bool instruction_may_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target)
{
	struct instruction call;

	return instruction_decode(NULL, bytes, size, address, &call) && call.kind == INSTRUCTION_CALL &&
	       call.target == target;
}

#else

#include <Zydis/Zydis.h>

enum {
	OPCODE_FIRST_PUSH = 0x50,
	OPCODE_CALL = 0xe8,
	MOD_REGISTER = 3,
	CANARY_OFFSET = 0x28
};

struct instruction_decoder {
	DYNAMIC_MEMBER(ZydisDecoderInit)
	DYNAMIC_MEMBER(ZydisDecoderDecodeInstruction)
	ZydisDecoder zydis;
};

int instruction_decoder_open(struct instruction_decoder **out, struct schedscope_error *err)
{
	static const struct dynamic_function functions[] = {
		DYNAMIC_FUNCTION(struct instruction_decoder, ZydisDecoderInit)
			DYNAMIC_FUNCTION(struct instruction_decoder, ZydisDecoderDecodeInstruction)
	};
	SCOPED(free) struct instruction_decoder *decoder = malloc(sizeof(*decoder));
	unsigned major = ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), minor = ZYDIS_VERSION_MINOR(ZYDIS_VERSION);
	char soname[32], package[32];

	if (!decoder)
		return error_no_memory(err);
	snprintf(soname, sizeof(soname), "libZydis.so.%u.%u", major, minor);
	snprintf(package, sizeof(package), "libzydis%u.%u", major, minor);

	int rc = dynamic_library_load(&(struct dynamic_library){ soname, package, "probing a function",
								 functions, ARRAY_SIZE(functions) },
				      decoder, err);

	if (rc < 0)
		return rc;
	decoder->ZydisDecoderInit(&decoder->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	*out = MOVE(decoder);
	return 0;
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	bool is_direct = decoded->raw.imm[0].is_relative;
	bool is_indexed = decoded->attributes & ZYDIS_ATTRIB_HAS_SIB && decoded->raw.sib.scale == 3;
	bool reads_canary =
		decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS && decoded->raw.disp.value == CANARY_OFFSET;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_ENDBR64:
		return INSTRUCTION_LANDING;
	case ZYDIS_MNEMONIC_RET:
		return INSTRUCTION_RETURN;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? INSTRUCTION_CALL : INSTRUCTION_DETOUR;
	case ZYDIS_MNEMONIC_JMP:
		return is_direct    ? INSTRUCTION_JUMP
		       : is_indexed ? INSTRUCTION_DETOUR
				    : INSTRUCTION_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
		return INSTRUCTION_DETOUR;
	case ZYDIS_MNEMONIC_PUSH:
		return (decoded->opcode & ~7) == OPCODE_FIRST_PUSH ? INSTRUCTION_PUSH : INSTRUCTION_OTHER;
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_CMP:
		return reads_canary ? INSTRUCTION_GUARD : INSTRUCTION_OTHER;
	default:
		if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP)
			return INSTRUCTION_DETOUR;
		return is_direct ? INSTRUCTION_BRANCH : INSTRUCTION_OTHER;
	}
}

bool instruction_decode(const struct instruction_decoder *decoder, const uint8_t *bytes, size_t size,
			uint64_t address, struct instruction *out)
{
	ZydisDecodedInstruction decoded;

	if (!ZYAN_SUCCESS(
		    decoder->ZydisDecoderDecodeInstruction(&decoder->zydis, NULL, bytes, size, &decoded)))
		return false;
	*out = (struct instruction){
		.address = address,
		.target = address + decoded.length + decoded.raw.imm[0].value.u,
		.kind = kind_of(&decoded),
		.length = decoded.length,
		.word = (int8_t)(decoded.raw.modrm.mod == MOD_REGISTER
					 ? register_of_number(decoded.raw.modrm.rm + 8U * decoded.raw.rex.B)
					 : -1),
	};
	return true;
}

bool instruction_may_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t target)
{
	int32_t offset;

	if (size <= sizeof(offset) || bytes[0] != OPCODE_CALL)
		return false;
	memcpy(&offset, bytes + 1, sizeof(offset));
	return address + 1 + sizeof(offset) + (uint64_t)offset == target;
}

#endif
