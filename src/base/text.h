/* Text that we did not write: names from the traced system, and what users type. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Decodes one character. Returns its length, or 0 if the bytes are not valid UTF-8. */
size_t text_decode_utf8(const char *text, uint32_t *character);

/*
 * Returns `out`, holding the text with every byte that a terminal might act on written as \xNN: control
 * characters, invalid UTF-8 and marks that reorder text. Cuts it short if `size` is too small.
 */
char *text_escape(const char *text, char *out, size_t size);

/* Keeps the candidate that is nearest to a mistyped word. Start with only `word` set. */
struct suggestion {
	const char *word;
	const char *best; /* NULL while nothing has come close. */
	size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
