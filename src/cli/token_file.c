#include "cli/token_file.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

int token_file_read(const char *path, char token[TOKEN_SIZE], struct schedscope_error *err)
{
	SCOPED(free) char *text = NULL;
	ssize_t size = file_read_at(AT_FDCWD, path, TOKEN_SIZE - 1, &text);

	if (size == -EFBIG)
		return error_set(err, -EFBIG, "%s is longer than a token's limit of %d bytes", path,
				 TOKEN_SIZE - 1);
	if (size < 0)
		return error_from_errno(err, (int)-size, "cannot read %s", path);

	const char *start = text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	const char *end = start += strspn(start, BLANKS);

	while (*end > ' ' && *end <= '~')
		end++;
	if (end == start || end + strspn(end, BLANKS) != text + size)
		return error_set(
			err, -EINVAL,
			"%s must hold one word of ASCII text, and nothing else; 'openssl rand -hex 32' prints a good one",
			path);
	*(char *)mempcpy(token, start, (size_t)(end - start)) = '\0';
	return 0;
}
