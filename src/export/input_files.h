/* The files that a command's operands stand for. It tells from their names which of them a time needs. */
#pragma once

#include "export/plan.h"
#include "export/store_files.h"

struct input_file {
	struct plan_input input;
	char *path;
	/* The daemon named the file. If so, these say what the name tells; otherwise they are 0. */
	bool has_stamp;
	enum series series;
	uint64_t number;
	uint64_t stamp;	     /* The second in which it begins, on the wall clock. */
	uint64_t next_stamp; /* That of the next in its series; 0 if there is none, or it tells nothing. */
	size_t directory_length;

	struct trace_info *info; /* Is NULL until the file has been opened, and then stays in place. */
	bool knows_end;
	struct schedscope_error *failure; /* Why it could not be opened, or NULL. */
	bool is_needed;
};

/* A zeroed struct is empty. */
struct input_files {
	struct input_file *items; /* Those with stamps come last, by directory, series and number. */
	size_t count;
	size_t capacity;
	size_t first_stamped;
	bool has_directory;
	struct reader_options options;
};

/* `paths` ends with NULL. A file that is named alone counts as having no stamp. */
int input_files_list(struct input_files *files, const char *const *paths, struct schedscope_error *err);

/* Reads the start of a file with a stamp, or all of it, unless that has been done. NULL if it fails. */
const struct trace_info *input_files_open(const struct input_files *files, struct input_file *file,
					  bool to_end);

/* Returns a time on the wall clock by which the file had ended, without opening it. */
uint64_t input_file_latest_end(const struct input_file *file);

/* Sets `is_needed` in the files with stamps, for a stretch of the wall clock. */
void input_files_choose(struct input_files *files, struct window wall);

/* Returns the oldest or the newest of the files with stamps that can be opened, or NULL. */
struct input_file *input_files_outermost(struct input_files *files, bool newest);

void input_files_release(struct input_files *files);
