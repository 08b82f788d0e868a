#include "render/page.h"

#include "base/text.h"

enum {
	FIRST_WIDE_CHARACTER = 0x1100
};

size_t page_fit(const char *text, size_t *width)
{
	size_t size = 0, used = 0;

	for (uint32_t character; text[size];) {
		size_t length = text_decode_utf8(text + size, &character);
		size_t columns = character >= FIRST_WIDE_CHARACTER ? 2 : 1;

		if (used + columns > *width)
			break;
		used += columns;
		size += MAX(length, 1);
	}
	*width = used;
	return size;
}

static void print_wrapped(FILE *out, const char *text, size_t hanging_indent)
{
	size_t indent = MIN(strspn(text, " "), PAGE_WIDTH / 2);
	const char *rest = text + indent;

	do {
		size_t width = PAGE_WIDTH - indent, size = page_fit(rest, &width);
		const char *space = rest[size] ? memrchr(rest, ' ', size + 1) : NULL;

		if (space)
			size = (size_t)(space - rest);
		fprintf(out, "%*s%.*s\n", (int)indent, "", (int)size, rest);
		rest += size + (space != NULL);
		indent = hanging_indent ? hanging_indent : indent;
	} while (*rest);
}

void page_print(FILE *out, const char *format, ...)
{
	char text[TEXT_LINE_SIZE];

	TEXT_FORMAT(text, format);
	print_wrapped(out, text, 0);
}

void page_print_hanging(FILE *out, size_t indent, const char *format, ...)
{
	char text[TEXT_LINE_SIZE];

	TEXT_FORMAT(text, format);
	print_wrapped(out, text, indent);
}

void page_print_whole(FILE *out, const char *format, ...)
{
	char text[TEXT_LINE_SIZE];

	TEXT_FORMAT(text, format);
	fprintf(out, "%s\n", text);
}
