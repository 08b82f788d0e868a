#include "symbols/debug_files.h"

#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>

#include "codec/codec.h"
#include "symbols/files.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define LARGEST_CHECKSUMMED (2 * GIB)

/* The file that is looked for. Without a build id, it is known by its checksum. */
struct wanted_file {
	struct build_id id;
	char name[PATH_MAX];
	uint32_t checksum;
	struct stat of_image;
	bool *refused;
};

static bool has_checksum(int fd, uint32_t expected)
{
	unsigned char bytes[16 << 10];
	uint32_t checksum = 0;
	uint64_t done = 0;

	for (ssize_t count; done < LARGEST_CHECKSUMMED && (count = read(fd, bytes, sizeof(bytes))) > 0;
	     done += (uint64_t)count)
		checksum = codec_crc32(checksum, bytes, (uint32_t)count);
	return checksum == expected;
}

/*
 * Returns whether a debug file may name the image's functions. Every process that maps the file shares its
 * image, while any of them can choose its own root, and anyone can copy a build id. A FUSE server can claim
 * any owner.
 */
static bool may_name(int fd, const struct stat *of_image)
{
	struct stat status;

	return files_is_trusted(fd, of_image->st_uid) &&
	       (files_system_of(fd) != FUSE_SUPER_MAGIC ||
		(fstat(fd, &status) == 0 && status.st_dev == of_image->st_dev));
}

static int try_file(int root, const char *path, const struct wanted_file *wanted)
{
	SCOPED(close) int handle = files_find_in(root, path, true);
	int fd = files_open_handle(handle);
	bool is_refused = fd >= 0 && !may_name(fd, &wanted->of_image);
	SCOPED(elf_end) Elf *elf = fd < 0 || is_refused ? NULL : elf_file_open(fd);

	*wanted->refused |= is_refused;
	if (elf && (*wanted->id.text ? strcmp(elf_file_build_id(elf).text, wanted->id.text) == 0
				     : has_checksum(fd, wanted->checksum)))
		return fd;
	close_scoped(&fd);
	return -1;
}

/* Looks in the places where gdb does. */
static int find_in(int root, const char *image_path, const struct wanted_file *wanted)
{
	static const char *const places[][2] = { { "", "/" }, { "", "/.debug/" }, { DEBUG_DIRECTORY, "/" } };
	const char *id = wanted->id.text, *slash = strrchr(image_path, '/');
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, *id ? id + 2 : "");

	int fd = *id ? try_file(root, path, wanted) : -1;

	if (fd < 0 && *wanted->name == '/')
		return try_file(root, wanted->name, wanted);
	for (size_t i = 0; fd < 0 && slash && *wanted->name && i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s%.*s%s%s", places[i][0], (int)(slash - image_path),
			 image_path, places[i][1], wanted->name);
		fd = try_file(root, path, wanted);
	}
	return fd;
}

static int find(const struct debug_search *search, const struct wanted_file *wanted)
{
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(search->roots); i++)
		fd = find_in(search->roots[i], search->path, wanted);
	return fd;
}

/* Both kinds of link begin with a name. Returns how many bytes follow that. */
static size_t read_link(Elf *elf, const char *section_name, struct wanted_file *wanted, const uint8_t **rest)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(elf, section_name, &header);
	const Elf_Data *data =
		section && header.sh_size < sizeof(wanted->name) && !(header.sh_flags & SHF_COMPRESSED)
			? elf_file_data(section)
			: NULL;
	const uint8_t *end = data ? memchr(data->d_buf, '\0', data->d_size) : NULL;

	if (!end)
		return 0;
	snprintf(wanted->name, sizeof(wanted->name), "%s", (const char *)data->d_buf);
	*rest = end + 1;
	return data->d_size - strlen(wanted->name) - 1;
}

int debug_files_find(Elf *elf, int fd, const struct debug_search *search, bool *refused)
{
	struct wanted_file wanted = { .id = elf_file_build_id(elf), .refused = refused };
	const uint8_t *rest;
	size_t size = read_link(elf, ".gnu_debuglink", &wanted, &rest);

	if (size >= sizeof(wanted.checksum))
		memcpy(&wanted.checksum, rest + size - sizeof(wanted.checksum), sizeof(wanted.checksum));
	return fstat(fd, &wanted.of_image) < 0 ? -1 : find(search, &wanted);
}

int debug_files_find_supplement(Elf *debug, int image_fd, const struct debug_search *search, bool *refused)
{
	struct wanted_file wanted = { .refused = refused };
	const uint8_t *rest;
	size_t size = read_link(debug, ".gnu_debugaltlink", &wanted, &rest);

	if (!size || fstat(image_fd, &wanted.of_image) < 0)
		return -1;
	wanted.id = build_id_from(rest, size);
	return search->fetch ? search->fetch(search->context, wanted.id.text) : find(search, &wanted);
}
