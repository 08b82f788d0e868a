#include "base/file.h"

#include <errno.h>
#include <fcntl.h>

#include "base/array.h"
#include "base/macros.h"

enum {
	READ_SIZE = 4096
};

ssize_t file_read(int fd, size_t limit, char **text)
{
	SCOPED(free) char *bytes = NULL;
	size_t size = 0, capacity = 0;

	for (ssize_t count = 1; count; size += (size_t)count) {
		if (size > limit)
			return -EFBIG;
		if (!ARRAY_RESERVE(bytes, capacity, size + READ_SIZE) || !bytes)
			return -ENOMEM;
		count = TEMP_FAILURE_RETRY(read(fd, bytes + size, capacity - size - 1));
		if (count < 0)
			return -errno;
	}
	bytes[size] = '\0';
	*text = MOVE(bytes);
	return (ssize_t)size;
}

ssize_t file_read_at(int directory, const char *path, size_t limit, char **text)
{
	SCOPED(close) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : file_read(fd, limit, text);
}

int file_write(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (count < 0)
			return -errno;
		done += (size_t)count;
	}
	return 0;
}

struct fd_path file_path_of(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}
