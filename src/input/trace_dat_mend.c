#include "input/trace_dat_mend.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"
#include "event/trace_format.h"
#include "input/cursor.h"
#include "input/input.h"

/* A file of version 6 is taken to lack no more than this, plus so many times its size. */
#define MISSING_BYTES (64 * MIB)
#define MISSING_TIMES 15

enum {
	SECTION_OPTIONS = 0,
	SECTION_BUFFER = 3,
	SECTION_COMPRESSED = 1,
	OPTION_DONE = 0,
	OPTION_CPU_STATISTICS = 2,
	OPTION_BUFFER = 3,
	LARGEST_PAGE = 1 << 20
};

struct section_header {
	uint16_t id;
	uint16_t flags;
	uint32_t description;
	uint64_t size;
};

struct __attribute__((packed)) option_header {
	uint16_t id;
	uint32_t size;
};

struct __attribute__((packed)) cpu_entry {
	uint32_t cpu;
	uint64_t offset;
	uint64_t size;
};

/* The option that says where the top buffer's CPUs are. Its name and its clock are left empty. */
struct __attribute__((packed)) buffer_option {
	uint64_t section;
	char name;
	char clock;
	uint32_t page_size;
	uint32_t cpu_count;
	struct cpu_entry cpus[TRACE_MAX_CPUS];
};

struct mending {
	int fd;
	uint8_t *bytes; /* The copy, mapped for writing. */
	size_t size;
	uint8_t *link; /* Where the last options say that the next are. */
	bool is_past_top_buffer;
	struct buffer_option buffer;
};

static size_t offset_of(const struct mending *mending, struct cursor cursor)
{
	return (size_t)(cursor.next - mending->bytes);
}

/* A CPU without events has no data in the file, so only its statistics show which the others are. */
static void take_statistics(struct mending *mending, struct cursor option)
{
	struct buffer_option *buffer = &mending->buffer;
	const char *text = cursor_string(&option);

	mending->is_past_top_buffer |= strncmp(text, "CPU: ", strlen("CPU: ")) != 0;
	if (!mending->is_past_top_buffer && buffer->cpu_count < TRACE_MAX_CPUS &&
	    !(strstr(text, "\nentries: 0\n") && strstr(text, "\nread events: 0\n")))
		buffer->cpus[buffer->cpu_count++].cpu =
			(uint32_t)strtoul(text + strlen("CPU: "), NULL, 10) % TRACE_MAX_CPUS;
}

static void take_options(struct mending *mending, struct cursor in)
{
	while (in.left) {
		struct option_header header = { 0 };

		cursor_copy(&in, &header, sizeof(header));

		struct cursor option = cursor_take(&in, header.size);

		if (header.id == OPTION_CPU_STATISTICS)
			take_statistics(mending, option);
		if (header.id == OPTION_DONE && option.left == sizeof(uint64_t))
			mending->link = mending->bytes + offset_of(mending, option);
	}
}

/* Each CPU starts on a page, with a count of chunks. That is lowered to the number of whole ones. */
static void take_cpu(struct mending *mending, struct cursor *in, struct cpu_entry *entry)
{
	cursor_take(in, -offset_of(mending, *in) % mending->buffer.page_size);

	size_t start = offset_of(mending, *in);
	uint32_t whole = 0;

	for (uint32_t count = cursor_u32(in); whole < count; whole++) {
		uint32_t packed_size = cursor_u32(in);

		if (cursor_take(in, sizeof(uint32_t) + packed_size).is_overrun)
			break;
		entry->offset = start;
		entry->size = offset_of(mending, *in) - start;
	}
	if (whole)
		memcpy(mending->bytes + start, &whole, sizeof(whole));
}

static int append_index(struct mending *mending)
{
	uint32_t size = (uint32_t)(offsetof(struct buffer_option, cpus) +
				   mending->buffer.cpu_count * sizeof(struct cpu_entry));
	struct __attribute__((packed)) {
		struct option_header header;
		uint64_t next;
	} done = { { OPTION_DONE, sizeof(uint64_t) }, 0 };
	struct __attribute__((packed)) {
		struct section_header section;
		struct option_header option;
	} head = { { .id = SECTION_OPTIONS, .size = sizeof(head.option) + size + sizeof(done) },
		   { OPTION_BUFFER, size } };
	int rc = file_write(mending->fd, &head, sizeof(head));

	memcpy(mending->link, &(uint64_t){ mending->size }, sizeof(uint64_t));
	rc = rc < 0 ? rc : file_write(mending->fd, &mending->buffer, size);
	return rc < 0 ? rc : file_write(mending->fd, &done, sizeof(done));
}

/* Version 7 ends with the index of its data. If that is compressed, the index can be made anew. */
static int mend_version_7(struct mending *mending, struct cursor in)
{
	struct section_header header = { 0 };

	cursor_string(&in); /* The compression and its version. */
	cursor_string(&in);
	cursor_u64(&in);
	while (!in.is_overrun) {
		mending->buffer.section = offset_of(mending, in);
		cursor_copy(&in, &header, sizeof(header));
		if (header.id == SECTION_BUFFER)
			break;

		struct cursor contents = cursor_take(&in, header.size);

		if (header.id == SECTION_OPTIONS && !(header.flags & SECTION_COMPRESSED))
			take_options(mending, contents);
	}
	if (in.is_overrun || !mending->link || !(header.flags & SECTION_COMPRESSED))
		return -ENODATA;
	if (header.size && header.size < in.left)
		in.left = header.size;
	for (uint32_t i = 0; i < mending->buffer.cpu_count; i++)
		take_cpu(mending, &in, &mending->buffer.cpus[i]);
	return append_index(mending);
}

/* Version 6 begins with its index, and the library takes zeros for empty pages. */
static int mend_version_6(const struct mending *mending)
{
	off_t size = (off_t)(mending->size - mending->size % mending->buffer.page_size);
	bool is_padded = ftruncate(mending->fd, size) == 0 &&
			 ftruncate(mending->fd, size * (1 + MISSING_TIMES) + (off_t)MISSING_BYTES) == 0;

	return is_padded ? 0 : -errno;
}

static int mend_copy(int fd, size_t size)
{
	struct mending mending = { fd, mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
				   .size = size };
	struct cursor in = { mending.bytes, size, false };
	int rc = -ENODATA;

	if (mending.bytes == MAP_FAILED)
		return -errno;
	cursor_take(&in, strlen(TRACE_DAT_MAGIC));

	const char *version = cursor_string(&in);

	cursor_take(&in, 2); /* The byte order and the size of a long. */
	mending.buffer.page_size = cursor_u32(&in);
	if (mending.buffer.page_size && mending.buffer.page_size <= LARGEST_PAGE)
		rc = strcmp(version, "6") == 0 ? mend_version_6(&mending) : mend_version_7(&mending, in);
	munmap(mending.bytes, size);
	return rc;
}

int trace_dat_mend(int fd, struct schedscope_error *err)
{
	struct input whole = { .fd = fd };
	int copy = lseek(fd, 0, SEEK_SET) < 0 ? error_from_errno(err, errno, "cannot be read")
					      : input_fill(&whole, 1, err);

	copy = copy < 0 ? copy : input_copy(&whole, err);
	input_release(&whole);

	int rc = copy < 0 ? 0 : mend_copy(copy, whole.bytes_read);

	if (rc == 0)
		return copy;
	close(copy);
	return rc == -ENODATA ? rc : error_from_errno(err, -rc, "is cut short, and cannot be mended in /tmp");
}
