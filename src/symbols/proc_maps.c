#include "symbols/proc_maps.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/text.h"

#define DELETED " (deleted)"
/* A linker moves a segment's address away from its offset by a few pages at most. */
#define LARGEST_SKEW (256 * KIB)

struct maps_line {
	struct mapped_file file;
	bool is_code;
};

struct maps_reader {
	void (*take)(void *context, const struct mapped_file *file, bool is_moved);
	void *context;
	struct mapped_file first; /* The latest file's first mapping, if nothing foreign has come since. */
	struct mapped_file fresh; /* Code that may have been moved. The next line will tell. */
};

char *path_without_deleted(char *path)
{
	char *end = path + strlen(path) - MIN(strlen(path), strlen(DELETED));

	if (strcmp(end, DELETED) == 0)
		*end = '\0';
	return path;
}

bool proc_maps_is_fresh_memory(const char *path)
{
	return !*path || strcmp(path, "//anon") == 0 || text_starts_with(path, "[anon:") ||
	       strcmp(path, "/anon_hugepage") == 0 || strstr(path, "/libhugetlbfs.tmp.");
}

/* A line is "START-END r-xp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_line(char *line, struct maps_line *out)
{
	struct mapped_file file = { .start = strtoull(line, &line, 16) };

	file.end = *line ? strtoull(line + 1, &line, 16) : 0;
	if (strlen(line) < strlen(" r-xp "))
		return false;
	out->is_code = line[strlen(" r-")] == 'x';
	file.offset = strtoull(line + strlen(" r-xp"), &line, 16);

	unsigned long major = strtoul(line, &line, 16);

	file.device = makedev((unsigned)major, *line ? (unsigned)strtoul(line + 1, &line, 16) : 0);
	file.inode = strtoull(line, &line, 10);
	file.path = path_without_deleted(line + strspn(line, " "));
	out->file = file;
	return true;
}

static bool continues(const struct mapped_file *first, const struct mapped_file *next)
{
	return first->path && next->device == first->device && next->inode == first->inode &&
	       next->start - first->start - next->offset <= LARGEST_SKEW;
}

/* Code is taken to be moved only between two parts of a file that leave room for just that much. */
static void settle(struct maps_reader *reader, const struct mapped_file *next)
{
	struct mapped_file moved = reader->first;

	if (!reader->fresh.path)
		return;
	moved.start = reader->fresh.start;
	moved.end = reader->fresh.end;
	moved.offset = moved.start - reader->first.start;

	bool is_moved = next && moved.end == next->start && continues(&reader->first, next);

	reader->take(reader->context, is_moved ? &moved : &reader->fresh, is_moved);
	reader->fresh.path = NULL;
}

static void take_line(struct maps_reader *reader, const struct maps_line *line)
{
	bool may_be_moved = reader->first.path && line->is_code && proc_maps_is_fresh_memory(line->file.path);

	if (may_be_moved && reader->fresh.path && reader->fresh.end == line->file.start) {
		reader->fresh.end = line->file.end;
		return;
	}
	settle(reader, &line->file);
	if (may_be_moved) {
		reader->fresh = line->file;
		return;
	}
	if (!continues(&reader->first, &line->file))
		reader->first =
			line->file.inode && !line->file.offset && !proc_maps_is_fresh_memory(line->file.path)
				? line->file
				: (struct mapped_file){ 0 };
	if (line->is_code)
		reader->take(reader->context, &line->file, false);
}

void proc_maps_list_code(char *text,
			 void (*take)(void *context, const struct mapped_file *file, bool is_moved),
			 void *context)
{
	struct maps_reader reader = { .take = take, .context = context };
	struct maps_line parsed;

	for (char *line; (line = strsep(&text, "\n"));)
		if (parse_line(line, &parsed))
			take_line(&reader, &parsed);
	settle(&reader, NULL);
}
