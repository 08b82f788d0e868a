#include "export/input_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"

/* The file system's clock can be a little behind the one that a trace has. */
#define CLOCK_SLACK (60 * NS_PER_S)

static bool parse_name(const char *name, struct store_entry *entry)
{
	char plain[STORE_NAME_SIZE];
	size_t length = strlen(name) - (fnmatch("*.gz", name, 0) == 0 ? strlen(".gz") : 0);

	snprintf(plain, sizeof(plain), "%.*s", (int)length, name);
	return length < sizeof(plain) && store_parse_name(plain, entry);
}

static bool is_profile(const struct store_entry *entry)
{
	return entry->series != SERIES_TRACE && entry->series != SERIES_SNAPSHOT;
}

/* The daemon renames a file once it is whole, so one that is being written is held open. */
static void hold_growing_file(struct input_file *file, const struct store_entry *entry)
{
	file->input.copy = fopen(file->path, "re");
	file->input.is_growing = file->input.copy;
	if (!file->input.copy && errno == ENOENT)
		memcpy(file->path + file->directory_length, entry->name, strlen(entry->name) + 1);
}

/* Takes over the path. `entry` is NULL unless the daemon named the file. */
static int add_file(struct input_files *files, char *path, const struct store_entry *entry, bool is_optional,
		    struct schedscope_error *err)
{
	if (!path || !ARRAY_RESERVE(files->items, files->capacity, files->count + 1)) {
		free(path);
		return error_no_memory(err);
	}

	struct input_file *file = &files->items[files->count];

	*file = (struct input_file){ { .path = path, .is_optional = is_optional },
				     path,
				     .number = files->count++ };
	files->first_stamped += !entry;
	if (!entry)
		return 0;
	file->has_stamp = true;
	file->series = entry->series;
	file->number = entry->number;
	file->stamp = entry->start;
	file->directory_length = (size_t)(basename(path) - path);
	if (entry->is_hidden)
		hold_growing_file(file, entry);
	return 0;
}

/* People rename a file to keep it from being pruned. */
static bool is_other_trace(const char *name)
{
	return fnmatch("*.pftrace", name, FNM_PERIOD) == 0 || fnmatch("*.pftrace.gz", name, FNM_PERIOD) == 0;
}

static int add_directory(struct input_files *files, const char *path, struct schedscope_error *err)
{
	struct dirent **found = NULL;
	int count = scandir(path, &found, NULL, alphasort), rc = 0;
	const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
	size_t before = files->count;

	if (count < 0 && errno == EACCES)
		return error_set(err, -EACCES,
				 "cannot open %s: permission denied; use sudo, or give the daemon a --group",
				 path);
	if (count < 0)
		return error_from_errno(err, errno, "cannot open %s", path);
	for (int i = 0; i < count; free(found[i++])) {
		struct store_entry entry;
		bool has_stamp = parse_name(found[i]->d_name, &entry);
		char *whole = NULL;

		if (rc < 0 || (has_stamp ? is_profile(&entry) : !is_other_trace(found[i]->d_name)))
			continue;
		if (asprintf(&whole, "%s%s%s", path, slash, found[i]->d_name) < 0)
			whole = NULL;
		rc = add_file(files, whole, has_stamp ? &entry : NULL, true, err);
	}
	free(found);
	files->has_directory = true;
	if (rc == 0 && files->count == before)
		return error_set(
			err, -ENOENT,
			"%s has no .pftrace files; the daemon writes them with --rotate, or for a --trigger",
			path);
	return rc;
}

static int add_operand(struct input_files *files, const char *path, bool is_alone,
		       struct schedscope_error *err)
{
	struct stat status;
	struct store_entry entry;
	bool exists = stat(path, &status) == 0, has_stamp = !is_alone && parse_name(basename(path), &entry);

	if (exists && S_ISDIR(status.st_mode) && strcmp(path, "-") != 0)
		return add_directory(files, path, err);
	/* The shell's DIR/ and a star gives the daemon's profiles too. */
	if (has_stamp && is_profile(&entry))
		return 0;
	/* The daemon prunes its files at any moment, but another name that is missing is mistyped. */
	return add_file(files, strdup(path), has_stamp ? &entry : NULL, !is_alone && (exists || has_stamp),
			err);
}

static int compare_directories(const struct input_file *a, const struct input_file *b)
{
	return a->directory_length != b->directory_length ? COMPARE(a->directory_length, b->directory_length)
							  : strncmp(a->path, b->path, a->directory_length);
}

static int compare_series(const struct input_file *a, const struct input_file *b)
{
	int order = a->has_stamp != b->has_stamp ? COMPARE(a->has_stamp, b->has_stamp)
						 : compare_directories(a, b);

	return order ? order : COMPARE(a->series, b->series);
}

static int compare_files(const void *left, const void *right)
{
	const struct input_file *a = left, *b = right;
	int order = compare_series(a, b);

	return order ? order : COMPARE(a->number, b->number);
}

/* A file's successor says nothing of it if the clock went back, or if two daemons' files were put together.
 */
static void link_series(struct input_file *first, struct input_file *end)
{
	for (struct input_file *file = first; file + 1 < end; file++)
		if (file->number == file[1].number && file->stamp != file[1].stamp)
			return;
	for (struct input_file *file = first; file + 1 < end; file++)
		if (file->number < file[1].number && file->stamp <= file[1].stamp)
			file->next_stamp = file[1].stamp;
}

int input_files_list(struct input_files *files, const char *const *paths, struct schedscope_error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && paths[i]; i++)
		rc = add_operand(files, paths[i], !paths[1], err);
	if (rc < 0)
		return rc;
	if (!files->count)
		return error_set(err, -ENOENT, "%s is a profile, and none of the files is a trace", paths[0]);
	qsort(files->items, files->count, sizeof(*files->items), compare_files);
	for (size_t first = files->first_stamped, end = first; first < files->count; first = end) {
		while (end < files->count && compare_series(&files->items[first], &files->items[end]) == 0)
			end++;
		link_series(files->items + first, files->items + end);
	}
	return 0;
}

const struct trace_info *input_files_open(const struct input_files *files, struct input_file *file,
					  bool to_end)
{
	struct schedscope_error err;
	struct trace_info info;

	if (file->failure || (file->info && (file->knows_end || !to_end)))
		return file->info;
	if (plan_read_info(&file->input, files->options, to_end, &info, &err) == 0) {
		file->knows_end = to_end;
		if (file->info || (file->info = malloc(sizeof(info))))
			*file->info = info;
	} else if ((file->failure = malloc(sizeof(err)))) {
		/* If the start was read before, the file is of use up to its damage. */
		*file->failure = err;
	}
	return file->info;
}

uint64_t input_file_latest_end(const struct input_file *file)
{
	struct stat status;

	if (file->series == SERIES_TRACE && file->next_stamp)
		return file->next_stamp + NS_PER_S;
	if (file->input.is_growing || stat(file->path, &status) < 0 ||
	    clock_timespec_ns(status.st_mtim) < file->stamp)
		return UINT64_MAX;
	return clock_timespec_ns(status.st_mtim) + CLOCK_SLACK;
}

static bool ends_before(struct input_files *files, struct input_file *file, uint64_t wall_time)
{
	if (file->stamp >= wall_time)
		return false;
	if (input_file_latest_end(file) < wall_time)
		return true;

	/* Only a snapshot's contents tell how long it is. It is never larger than the daemon's memory. */
	const struct trace_info *info =
		file->series == SERIES_SNAPSHOT && input_files_open(files, file, false)
			? input_files_open(files, file, true)
			: NULL;

	return info && file->knows_end && machine_wall_time(&info->machine, info->end) < wall_time;
}

void input_files_choose(struct input_files *files, struct window wall)
{
	bool next_ends_before = false;

	/* The files of a series end in order, so none before one that ends too early is looked at. */
	for (size_t i = files->count; i-- > files->first_stamped;) {
		struct input_file *file = &files->items[i];

		next_ends_before = (next_ends_before && file->next_stamp) ||
				   (file->stamp <= wall.to && ends_before(files, file, wall.from));
		file->is_needed = file->stamp <= wall.to && !next_ends_before;
	}
}

struct input_file *input_files_outermost(struct input_files *files, bool newest)
{
	for (size_t tries = files->first_stamped; tries < files->count; tries++) {
		struct input_file *best = NULL;

		for (struct input_file *file = files->items + files->first_stamped;
		     file < files->items + files->count; file++)
			if ((file->info || !file->failure) &&
			    (!best || (newest ? file->stamp >= best->stamp : file->stamp < best->stamp)))
				best = file;
		if (!best || input_files_open(files, best, false))
			return best;
	}
	return NULL;
}

void input_files_release(struct input_files *files)
{
	for (struct input_file *file = files->items; file && file < files->items + files->count; file++) {
		fclose_scoped(&file->input.copy);
		free(file->path);
		free(file->info);
		free(file->failure);
	}
	free(files->items);
}
