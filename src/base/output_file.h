/*
 * A file that we write. Until it is committed, whatever had its name is left alone. A link, pipe or device
 * that another user has planted in a sticky directory is refused, whatever fs.protected_* say.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include <schedscope/common.h>

/* A zeroed struct asks for nothing special. */
struct output_file_options {
	const char *advice; /* Ends the messages that say what to do; NULL for "choose another file". */
	bool has_owner;	    /* A new file is given to that user, whose links and pipes are trusted too. */
	uid_t owner;
	gid_t group;
	bool never_waits; /* A pipe with no reader is an error. The descriptor does not block either. */
};

/* One with an fd of -1, and otherwise zeroed, can be closed. */
struct output_file {
	int fd;
	const char *label; /* For messages: the caller's path, which must outlive this. */
	const char *advice;
	bool is_regular;
	int directory;		  /* Open while there is a temporary name. */
	char path[PATH_MAX];	  /* With its links followed. */
	char temporary[PATH_MAX]; /* Empty once committed, and for pipes, devices and descriptors. */
};

/* Whether the path leads to a pipe, a device, or a descriptor such as /dev/fd/3. It opens none of them. */
bool output_file_is_stream(const char *path);

/* A new file is private. */
int output_file_open(struct output_file *file, const char *path, struct output_file_options options,
		     struct schedscope_error *err);

/* Gives the file its name. A file that had it becomes PATH.old. */
int output_file_commit(struct output_file *file, struct schedscope_error *err);

/* Removes the file unless it was committed. Some file systems report a failed write only here. */
int output_file_close(struct output_file *file, struct schedscope_error *err);
