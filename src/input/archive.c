#include "input/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <string.h>

#include "base/dynamic_library.h"
#include "base/error.h"

#define FUNCTIONS(X)                                                                                         \
	X(archive_read_new)                                                                                  \
	X(archive_read_support_format_tar)                                                                   \
	X(archive_read_support_format_zip_streamable)                                                        \
	X(archive_read_open)                                                                                 \
	X(archive_read_next_header)                                                                          \
	X(archive_read_data)                                                                                 \
	X(archive_read_free)                                                                                 \
	X(archive_error_string)                                                                              \
	X(archive_entry_filetype)                                                                            \
	X(archive_entry_pathname)
#define ROW(function) DYNAMIC_FUNCTION(struct libarchive, function)

enum {
	TAR_MAGIC_OFFSET = 257
};

struct libarchive {
	FUNCTIONS(DYNAMIC_MEMBER)
};

struct archive_layer {
	struct input_layer layer;
	struct libarchive library;
	struct archive *handle;
	struct schedscope_error below_error;
	int below_failure;
	bool is_starved; /* The library has asked for more than there is. */
	bool in_member;
};

bool archive_recognises(const struct input *input)
{
	return input_starts_with(input, "PK\3\4") ||
	       (input_size(input) > TAR_MAGIC_OFFSET + 5 &&
		memcmp(input_bytes(input) + TAR_MAGIC_OFFSET, "ustar", 5) == 0 &&
		memchr(" ", input_bytes(input)[TAR_MAGIC_OFFSET + 5], 2));
}

static la_ssize_t read_below(struct archive *handle, void *context, const void **bytes)
{
	struct archive_layer *archive = context;
	struct input *below = &archive->layer.below;

	archive->below_failure = input_fill(below, 1, &archive->below_error);

	size_t size = input_size(below);

	archive->is_starved = !size;
	*bytes = input_bytes(below);
	input_skip(below, size);
	return archive->below_failure < 0 ? -1 : (la_ssize_t)size;
}

/* Returns 0 if the archive is merely cut short. */
static int failure(struct archive_layer *archive, struct schedscope_error *err)
{
	const char *reason = archive->library.archive_error_string(archive->handle);

	if (archive->below_failure < 0)
		return error_set(err, archive->below_failure, "%s", archive->below_error.message);
	archive->layer.cut_short = archive->is_starved;
	if (archive->layer.cut_short)
		return 0;
	return error_set(err, -EBADMSG, "cannot be unpacked before byte %" PRIu64 ": %s",
			 archive->layer.below.offset, reason ? reason : "it is damaged");
}

static ssize_t read_member(struct input_layer *layer, uint8_t *out, size_t size, struct schedscope_error *err)
{
	struct archive_layer *archive = (struct archive_layer *)layer;

	if (!archive->in_member || layer->cut_short)
		return 0;

	/* A read that fails gives none of its bytes, so small ones keep more of a cut archive. */
	ssize_t count = archive->library.archive_read_data(archive->handle, out, MIN(size, 4096));

	return count < 0 ? failure(archive, err) : count;
}

static void release(struct input_layer *layer)
{
	struct archive_layer *archive = (struct archive_layer *)layer;

	archive->library.archive_read_free(archive->handle);
}

int archive_push(struct input *input, struct archive_layer **out, struct schedscope_error *err)
{
	static const struct dynamic_function functions[] = { FUNCTIONS(ROW) };
	static const struct dynamic_library libarchive = { "libarchive.so.13", "libarchive13",
							   "is an archive; unpack it, since reading one",
							   functions, ARRAY_SIZE(functions) };
	struct libarchive library;
	int rc = dynamic_library_load(&libarchive, &library, err);

	if (rc < 0)
		return rc;

	struct archive_layer *archive = calloc(1, sizeof(*archive));

	if (!archive || !(archive->handle = library.archive_read_new())) {
		free(archive);
		return error_no_memory(err);
	}
	archive->library = library;
	archive->layer = (struct input_layer){ .read = read_member, .release = release };
	input_push_layer(input, &archive->layer);
	library.archive_read_support_format_tar(archive->handle);
	library.archive_read_support_format_zip_streamable(archive->handle);
	*out = archive;
	if (library.archive_read_open(archive->handle, archive, NULL, read_below, NULL) != ARCHIVE_OK)
		return failure(archive, err);
	/* To tell the format, it looks beyond the end of a small archive. */
	archive->is_starved = false;
	return 0;
}

int archive_next(struct archive_layer *archive, struct input *input, const char **name,
		 struct schedscope_error *err)
{
	const struct libarchive *library = &archive->library;
	struct archive_entry *entry = NULL;

	input_restart_at(input, &archive->layer);
	archive->in_member = false;
	while (!archive->in_member) {
		int rc = archive->layer.cut_short
				 ? ARCHIVE_EOF
				 : library->archive_read_next_header(archive->handle, &entry);

		if (rc == ARCHIVE_EOF)
			return 1;
		if (rc != ARCHIVE_OK && rc != ARCHIVE_WARN)
			return (rc = failure(archive, err)) < 0 ? rc : 1;
		archive->in_member = library->archive_entry_filetype(entry) == AE_IFREG;
	}
	*name = library->archive_entry_pathname(entry);
	*name = *name && **name ? *name : "a file";
	return 0;
}
