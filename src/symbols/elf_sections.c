/* Sections that are compressed: with zlib or zstd, or as the xz file of MiniDebugInfo. */
#include <lzma.h>
#include <zstd.h>

#include "base/array.h"
#include "codec/codec.h"
#include "symbols/elf_file.h"

#define LARGEST_MINI_FILE (64 * MIB)
#define LARGEST_XZ_STATE (80 * MIB)

enum {
	COMPRESSION_ZSTD = 2 /* Older C libraries do not name it. */
};

/* Where a section's bytes are, and what they inflate to. */
struct stored {
	off_t offset;
	uint64_t size;
	Elf64_Chdr compression;
};

static bool read_at(int fd, void *bytes, uint64_t size, off_t offset)
{
	return pread(fd, bytes, size, offset) == (ssize_t)size;
}

/* libelf would read all of the section, and keep it. */
static bool find_stored(Elf *elf, int fd, const char *name, struct stored *stored)
{
	GElf_Shdr header;

	if (!elf_file_section(elf, name, &header) || header.sh_offset > INT64_MAX / 2)
		return false;
	*stored = (struct stored){ (off_t)header.sh_offset, header.sh_size, { .ch_size = header.sh_size } };
	if (!(header.sh_flags & SHF_COMPRESSED))
		return true;
	stored->offset += (off_t)sizeof(stored->compression);
	stored->size -= sizeof(stored->compression);
	return header.sh_size > sizeof(stored->compression) &&
	       read_at(fd, &stored->compression, sizeof(stored->compression), (off_t)header.sh_offset);
}

uint64_t elf_file_inflated_size(Elf *elf, int fd, const char *name)
{
	struct stored stored;

	return find_stored(elf, fd, name, &stored) ? stored.compression.ch_size : 0;
}

static bool inflate_zlib(struct codec_buffers buffers)
{
	SCOPED(free) struct inflater *inflater = inflater_new();

	if (!inflater)
		return false;
	inflater_begin(inflater, false);
	return inflater_run(inflater, &buffers) == INFLATED_ALL && !buffers.out_left;
}

bool elf_file_inflate(Elf *elf, int fd, const char *name, uint8_t *bytes, uint64_t size)
{
	struct stored stored;

	/* Compression never adds much, so a larger section is padding that would only take memory. */
	if (!find_stored(elf, fd, name, &stored) || size != stored.compression.ch_size ||
	    size > LARGEST_SECTION || stored.size > size + size / 8 + KIB)
		return false;
	if (!stored.compression.ch_type)
		return read_at(fd, bytes, size, stored.offset);

	SCOPED(free) uint8_t *packed = malloc(stored.size);

	if (!packed || !read_at(fd, packed, stored.size, stored.offset))
		return false;
	if (stored.compression.ch_type == COMPRESSION_ZSTD)
		return ZSTD_decompress(bytes, size, packed, stored.size) == size;
	return stored.compression.ch_type == ELFCOMPRESS_ZLIB &&
	       inflate_zlib((struct codec_buffers){ packed, (uint32_t)stored.size, bytes, (uint32_t)size });
}

size_t elf_file_unpack_mini(Elf *elf, char **bytes)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, ".gnu_debugdata", &header);
	const Elf_Data *packed =
		section && header.sh_size < LARGEST_MINI_FILE ? elf_file_data(section) : NULL;
	lzma_stream stream = LZMA_STREAM_INIT;
	size_t capacity = 0;

	*bytes = NULL;
	if (!packed)
		return 0;

	lzma_ret result = lzma_stream_decoder(&stream, LARGEST_XZ_STATE, 0);

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (result == LZMA_OK && stream.total_out < LARGEST_MINI_FILE &&
	       ARRAY_RESERVE(*bytes, capacity, stream.total_out + 1)) {
		stream.next_out = (uint8_t *)*bytes + stream.total_out;
		stream.avail_out = capacity - stream.total_out;
		result = lzma_code(&stream, LZMA_FINISH);
	}

	size_t size = result == LZMA_STREAM_END ? stream.total_out : 0;

	lzma_end(&stream);
	return size;
}
