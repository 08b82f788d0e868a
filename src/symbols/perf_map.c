#include <ctype.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "symbols/jit_formats.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Returns what follows the number and its blanks, or NULL. */
static const char *take_number(const char *text, uint64_t *number)
{
	char *end;

	if (!text || !isxdigit((unsigned char)*text))
		return NULL;
	*number = strtoull(text, &end, 16);
	return isblank((unsigned char)*end) ? end + strspn(end, " \t") : NULL;
}

static void take_line(const char *line, const char *end, struct jit_time made, struct jit_code *code)
{
	uint64_t start = 0, size = 0;
	const char *name = take_number(take_number(line + strspn(line, " \t"), &start), &size);

	while (name && end > name && isspace((unsigned char)end[-1]))
		end--;
	if (name)
		jit_code_add(code, start, size, made, name, strnlen(name, (size_t)(end - name)));
}

size_t perf_map_parse(const struct jit_part *part, struct jit_code *code)
{
	const char *line = part->bytes, *end = line + part->size;

	if (part->is_first && text_starts_with(line, BYTE_ORDER_MARK))
		line += strlen(BYTE_ORDER_MARK);
	for (const char *at = line; at < end; at++) {
		if (*at == '\n' || *at == '\r') {
			take_line(line, at, part->written, code);
			line = at + 1;
		}
	}
	/* A writer with a buffer stops in the middle of a name. */
	if (!part->is_last)
		return (size_t)(line - part->bytes);
	take_line(line, end, part->written, code);
	return part->size;
}
