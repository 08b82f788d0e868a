/*
 * Reads the entries of DWARF 2 to 5. libdw would do so too, but a crafted file decides how long one of its
 * calls takes and how much it allocates, and it exits when memory runs out. Here all work is paid from one
 * allowance.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "symbols/elf_file.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_ADDR,
	DWARF_STR_OFFSETS,
	DWARF_SECTION_COUNT
};

enum {
	DWARF_BYTES_PER_STEP = 32 /* Scanning or clearing that many costs about as much as one read. */
};

/* What may still be spent. Once either is used up, every read fails. */
struct dwarf_allowance {
	int64_t steps;
	int64_t bytes;
};

struct dwarf_file {
	/* A NUL follows each section. */
	struct {
		uint8_t *bytes;
		size_t size;
	} sections[DWARF_SECTION_COUNT];
	struct dwarf_file *supplement; /* The file in which dwz put what several share; can be NULL. */
	struct dwarf_allowance *allowance;
	struct dwarf_unit *units; /* In the order of their offsets. */
	size_t unit_count;
	size_t unit_capacity;
	struct map abbreviations; /* By their table's offset. */
};

struct dwarf_cursor {
	const uint8_t *at;
	const uint8_t *end;
	struct dwarf_allowance *allowance;
	bool failed; /* Reads then give 0. */
};

struct dwarf_value {
	uint64_t form; /* 0 if the attribute is absent. */
	uint64_t number;
	const char *text; /* Is set if the value holds its text itself. */
};

enum dwarf_attribute {
	AT_NAME,
	AT_LINKAGE_NAME,
	AT_ORIGIN, /* The entry that says more about this one. */
	AT_LOW_PC,
	AT_HIGH_PC,
	AT_RANGES,
	AT_CALL_FILE,
	AT_CALL_LINE,
	AT_STMT_LIST,
	AT_COMP_DIR,
	AT_DWO_NAME,
	AT_STR_OFFSETS_BASE,
	AT_ADDR_BASE,
	AT_RNGLISTS_BASE,
	AT_OTHER
};

struct dwarf_entry {
	uint64_t tag; /* 0 ends a list of children. */
	bool has_children;
	struct dwarf_value values[AT_OTHER + 1];
};

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t offset;
	uint64_t root; /* The offset of its first entry. */
	uint64_t end;
	uint64_t abbreviations;
	uint64_t low_pc;
	uint64_t str_offsets_base;
	uint64_t addr_base;
	uint64_t rnglists_base;
	uint8_t version;
	uint8_t offset_size;
};

/* Returns false if the allowance does not cover that much. */
static inline bool dwarf_spend(struct dwarf_allowance *allowance, size_t steps, size_t bytes)
{
	if (allowance->steps < 0 || allowance->bytes < 0)
		return false;
	allowance->steps -= (int64_t)(steps + bytes / DWARF_BYTES_PER_STEP);
	allowance->bytes -= (int64_t)bytes;
	return allowance->steps >= 0 && allowance->bytes >= 0;
}

/* Like ARRAY_RESERVE(), but it pays for the growth. */
#define DWARF_RESERVE(allowance, items, capacity, needed)                                                    \
	((size_t)(needed) <= (capacity) ||                                                                   \
	 (dwarf_spend(allowance, 0,                                                                          \
		      MAX((size_t)(needed) - (capacity), (capacity) / 2 + 4) * sizeof(*(items))) &&          \
	  ARRAY_RESERVE(items, capacity, needed)))

/* Returns how many bytes dwarf_file_load() would keep of the sections. */
uint64_t dwarf_file_size(Elf *elf, int fd);

/* Takes a file with only its allowance set. Release it even if this fails. */
bool dwarf_file_load(struct dwarf_file *file, Elf *elf, int fd);

/* Lists the units. The supplement must be set by then. */
void dwarf_file_index(struct dwarf_file *file);

/* Drops the tables that are made on demand. */
void dwarf_file_forget(struct dwarf_file *file);
void dwarf_file_release(struct dwarf_file *file);

struct dwarf_cursor dwarf_cursor_at(const struct dwarf_file *file, enum dwarf_section section,
				    uint64_t offset);
struct dwarf_cursor dwarf_cursor_in_unit(const struct dwarf_unit *unit, uint64_t offset);

static inline bool dwarf_has_more(const struct dwarf_cursor *cursor)
{
	return !cursor->failed && cursor->at < cursor->end;
}

void dwarf_skip(struct dwarf_cursor *cursor, uint64_t size);
uint64_t dwarf_read_fixed(struct dwarf_cursor *cursor, size_t size);
uint64_t dwarf_read_leb(struct dwarf_cursor *cursor, bool is_signed);

/* Reads the length that a unit or a table begins with, and ends the cursor there. Returns an offset's size.
 */
uint8_t dwarf_read_length(struct dwarf_cursor *cursor);

struct dwarf_value dwarf_read_value(struct dwarf_cursor *cursor, const struct dwarf_unit *unit,
				    uint64_t form);
bool dwarf_read_entry(struct dwarf_cursor *cursor, const struct dwarf_unit *unit, struct dwarf_entry *entry);

/* Returns NULL if the value is no text. */
const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value);

uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value);

/* Reads the entry that a value refers to, and sets *unit to its unit. */
bool dwarf_follow(const struct dwarf_unit **unit, struct dwarf_value value, struct dwarf_entry *entry);

/* Passes on each of the entry's ranges of code, but none that the linker has dropped. */
void dwarf_list_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
		       void (*take)(void *context, uint64_t start, uint64_t end), void *context);

/* A linker gives the code that it drops one of these addresses. */
static inline bool dwarf_is_dropped(uint64_t address)
{
	return address <= 1 || address >= UINT64_MAX - 1;
}
