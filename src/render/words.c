#include "render/words.h"

#include <stdio.h>

#include "base/text.h"

struct words words_for_shell(const char *text)
{
	const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,=@";
	struct words word = { "'" };
	char *next = word.text + 1;

	if (*text && !text[strspn(text, plain)]) {
		snprintf(word.text, sizeof(word.text), "%s", text);
		return word;
	}
	for (; *text && next < word.text + sizeof(word.text) - sizeof("'\\'''"); text++)
		next = *text == '\'' ? stpcpy(next, "'\\''") : mempcpy(next, text, 1);
	*next = '\'';
	return word;
}

struct words words_list(const char *const *names, size_t count, const char *conjunction)
{
	struct words list = { "" };

	while (count && !names[count - 1])
		count--;
	for (size_t i = 0; i < count; i++) {
		if (!names[i])
			continue;
		if (*list.text && i + 1 == count)
			text_append(list.text, sizeof(list.text), " %s %s", conjunction, names[i]);
		else
			text_append(list.text, sizeof(list.text), "%s%s", *list.text ? ", " : "", names[i]);
	}
	return list;
}
