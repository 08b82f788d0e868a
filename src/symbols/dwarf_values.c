/* The cursor, and the values of attributes. */
#include <dwarf.h>
#include <string.h>

#include "symbols/dwarf_reader.h"

enum {
	ADDRESS_SIZE = 8
};

struct dwarf_cursor dwarf_cursor_at(const struct dwarf_file *file, enum dwarf_section section,
				    uint64_t offset)
{
	if (offset >= file->sections[section].size)
		return (struct dwarf_cursor){ .allowance = file->allowance, .failed = true };
	return (struct dwarf_cursor){ file->sections[section].bytes + offset,
				      file->sections[section].bytes + file->sections[section].size,
				      file->allowance, false };
}

struct dwarf_cursor dwarf_cursor_in_unit(const struct dwarf_unit *unit, uint64_t offset)
{
	struct dwarf_cursor cursor = dwarf_cursor_at(unit->file, DWARF_INFO, offset);

	cursor.failed |= offset < unit->root || offset >= unit->end;
	cursor.end = unit->file->sections[DWARF_INFO].bytes + unit->end;
	return cursor;
}

void dwarf_skip(struct dwarf_cursor *cursor, uint64_t size)
{
	cursor->failed = cursor->failed || size > (uint64_t)(cursor->end - cursor->at) ||
			 !dwarf_spend(cursor->allowance, 1, 0);
	if (!cursor->failed)
		cursor->at += size;
}

uint64_t dwarf_read_fixed(struct dwarf_cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor->at;
	uint64_t number = 0;

	dwarf_skip(cursor, size);
	while (!cursor->failed && size--)
		number = number << 8 | bytes[size];
	return number;
}

uint64_t dwarf_read_leb(struct dwarf_cursor *cursor, bool is_signed)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = dwarf_read_fixed(cursor, 1);

		number |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return is_signed && byte & 0x40 && shift < 57 ? number | UINT64_MAX << (shift + 7)
								      : number;
	}
	cursor->failed = true;
	return 0;
}

uint8_t dwarf_read_length(struct dwarf_cursor *cursor)
{
	uint64_t length = dwarf_read_fixed(cursor, 4);
	uint8_t offset_size = length == UINT32_MAX ? 8 : 4;

	if (offset_size == 8)
		length = dwarf_read_fixed(cursor, 8);
	cursor->failed = cursor->failed || length > (uint64_t)(cursor->end - cursor->at);
	if (!cursor->failed)
		cursor->end = cursor->at + length;
	return offset_size;
}

/* Returns 0 for a form whose size is not fixed. */
static size_t size_of_form(const struct dwarf_unit *unit, uint64_t form)
{
	static const uint8_t sizes[] = {
		[DW_FORM_addr] = ADDRESS_SIZE,
		[DW_FORM_flag] = 1,
		[DW_FORM_data1] = 1,
		[DW_FORM_data2] = 2,
		[DW_FORM_data4] = 4,
		[DW_FORM_data8] = 8,
		[DW_FORM_data16] = 16,
		[DW_FORM_ref1] = 1,
		[DW_FORM_ref2] = 2,
		[DW_FORM_ref4] = 4,
		[DW_FORM_ref8] = 8,
		[DW_FORM_ref_sig8] = 8,
		[DW_FORM_ref_sup4] = 4,
		[DW_FORM_ref_sup8] = 8,
		[DW_FORM_strx1] = 1,
		[DW_FORM_strx2] = 2,
		[DW_FORM_strx3] = 3,
		[DW_FORM_strx4] = 4,
		[DW_FORM_addrx1] = 1,
		[DW_FORM_addrx2] = 2,
		[DW_FORM_addrx3] = 3,
		[DW_FORM_addrx4] = 4,
	};

	switch (form) {
	case DW_FORM_ref_addr:
		return unit->version == 2 ? ADDRESS_SIZE : unit->offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return unit->offset_size;
	default:
		return form < ARRAY_SIZE(sizes) ? sizes[form] : 0;
	}
}

static const char *read_text(struct dwarf_cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	size_t length = dwarf_has_more(cursor) ? strlen(text) : 0;

	dwarf_spend(cursor->allowance, length / DWARF_BYTES_PER_STEP, 0);
	dwarf_skip(cursor, length + 1);
	return cursor->failed ? NULL : text;
}

struct dwarf_value dwarf_read_value(struct dwarf_cursor *cursor, const struct dwarf_unit *unit, uint64_t form)
{
	struct dwarf_value value = { .form = form == DW_FORM_indirect ? dwarf_read_leb(cursor, false)
								      : form };
	size_t size = size_of_form(unit, value.form);

	switch (value.form) {
	case DW_FORM_string:
		value.text = read_text(cursor);
		break;
	case DW_FORM_sdata:
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value.number = dwarf_read_leb(cursor, value.form == DW_FORM_sdata);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		dwarf_skip(cursor, dwarf_read_leb(cursor, false));
		break;
	case DW_FORM_block1:
		dwarf_skip(cursor, dwarf_read_fixed(cursor, 1));
		break;
	case DW_FORM_block2:
	case DW_FORM_block4:
		dwarf_skip(cursor, dwarf_read_fixed(cursor, value.form == DW_FORM_block2 ? 2 : 4));
		break;
	default:
		cursor->failed |=
			!size && value.form != DW_FORM_flag_present && value.form != DW_FORM_implicit_const;
		value.number = dwarf_read_fixed(cursor, size);
	}
	return value;
}

/* Returns item number `index` of a table of addresses or offsets, or UINT64_MAX. */
static uint64_t look_up(const struct dwarf_unit *unit, enum dwarf_section section, uint64_t base,
			uint64_t index)
{
	size_t size = section == DWARF_ADDR ? ADDRESS_SIZE : unit->offset_size;
	struct dwarf_cursor cursor = dwarf_cursor_at(unit->file, section, base + index * size);
	uint64_t item = dwarf_read_fixed(&cursor, size);

	return cursor.failed ? UINT64_MAX : item;
}

static const char *text_at(const struct dwarf_file *file, enum dwarf_section section, uint64_t offset)
{
	return file && offset < file->sections[section].size
		       ? (const char *)file->sections[section].bytes + offset
		       : NULL;
}

const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value)
{
	switch (value.form) {
	case DW_FORM_strp:
		return text_at(unit->file, DWARF_STR, value.number);
	case DW_FORM_line_strp:
		return text_at(unit->file, DWARF_LINE_STR, value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return text_at(unit->file->supplement, DWARF_STR, value.number);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
		return text_at(unit->file, DWARF_STR,
			       look_up(unit, DWARF_STR_OFFSETS, unit->str_offsets_base, value.number));
	default:
		return value.text;
	}
}

static bool is_address_index(uint64_t form)
{
	return form == DW_FORM_addrx || (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value)
{
	return is_address_index(value.form) ? look_up(unit, DWARF_ADDR, unit->addr_base, value.number)
					    : value.number;
}

struct range {
	uint64_t start;
	uint64_t end;
};

static uint64_t read_address(struct dwarf_cursor *cursor, const struct dwarf_unit *unit, bool is_index)
{
	return dwarf_address(unit, dwarf_read_value(cursor, unit, is_index ? DW_FORM_addrx : DW_FORM_addr));
}

/* A base of 0 is a unit's usual one, so one that a list sets to 0 becomes another mark of dropped code. */
static uint64_t as_base(uint64_t address)
{
	return dwarf_is_dropped(address) ? UINT64_MAX : address;
}

static struct range from_base(uint64_t base, uint64_t start, uint64_t end)
{
	return base == UINT64_MAX ? (struct range){ 0 } : (struct range){ base + start, base + end };
}

/* These two read one item of a list, which can be an empty range. They return false at its end. */
static bool read_old_range(struct dwarf_cursor *cursor, uint64_t *base, struct range *range)
{
	uint64_t start = dwarf_read_fixed(cursor, ADDRESS_SIZE), end = dwarf_read_fixed(cursor, ADDRESS_SIZE);

	if (start == UINT64_MAX)
		*base = as_base(end);
	else
		*range = from_base(*base, start, end);
	return start || end;
}

static bool read_range(struct dwarf_cursor *cursor, const struct dwarf_unit *unit, uint64_t *base,
		       struct range *range)
{
	uint64_t kind = dwarf_read_fixed(cursor, 1), start;

	switch (kind) {
	case DW_RLE_base_addressx:
	case DW_RLE_base_address:
		*base = as_base(read_address(cursor, unit, kind == DW_RLE_base_addressx));
		return true;
	case DW_RLE_startx_endx:
	case DW_RLE_start_end:
		range->start = read_address(cursor, unit, kind == DW_RLE_startx_endx);
		range->end = read_address(cursor, unit, kind == DW_RLE_startx_endx);
		return true;
	case DW_RLE_startx_length:
	case DW_RLE_start_length:
		range->start = read_address(cursor, unit, kind == DW_RLE_startx_length);
		range->end = range->start + dwarf_read_leb(cursor, false);
		return true;
	case DW_RLE_offset_pair:
		start = dwarf_read_leb(cursor, false);
		*range = from_base(*base, start, dwarf_read_leb(cursor, false));
		return true;
	default:
		return false;
	}
}

void dwarf_list_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
		       void (*take)(void *context, uint64_t start, uint64_t end), void *context)
{
	struct dwarf_value list = entry->values[AT_RANGES], high = entry->values[AT_HIGH_PC];
	uint64_t base = unit->low_pc, start = dwarf_address(unit, entry->values[AT_LOW_PC]);

	if (!list.form) {
		uint64_t end = high.form == DW_FORM_addr || is_address_index(high.form)
				       ? dwarf_address(unit, high)
				       : start + high.number;

		if (!dwarf_is_dropped(start) && start < end)
			take(context, start, end);
		return;
	}
	if (list.form == DW_FORM_rnglistx)
		list.number =
			unit->rnglists_base + look_up(unit, DWARF_RNGLISTS, unit->rnglists_base, list.number);

	struct dwarf_cursor cursor =
		dwarf_cursor_at(unit->file, unit->version < 5 ? DWARF_RANGES : DWARF_RNGLISTS, list.number);

	for (struct range range = { 0 }; unit->version < 5 ? read_old_range(&cursor, &base, &range)
							   : read_range(&cursor, unit, &base, &range);
	     range = (struct range){ 0 })
		if (!cursor.failed && !dwarf_is_dropped(range.start) && range.start < range.end)
			take(context, range.start, range.end);
}
