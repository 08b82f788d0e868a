/* All that stacks do with other people's files. Any of it can hang, so each operation is a timed_call. */
#pragma once

#include "symbols/elf_image.h"
#include "symbols/timed_call.h"

/* What the kernel says of a mapping. Ids are those of our pid namespace, and times are on BPF's clock. */
struct mapped_file {
	int32_t tid;
	int32_t pid;
	int32_t parent; /* The parent stands in once the process has gone. It is 0 if unknown. */
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	/* Tells apart files that had one inode number at different times; 0 if unknown. */
	uint64_t generation;
	uint64_t time; /* A moment at which the file was mapped. */
	const char *path;
};

/* What a file held for some time. Its build id proves nothing, since anyone can copy that. */
struct file_version {
	uint64_t from;
	uint64_t until;
	uint64_t identity[5]; /* It is equal only for the same file with the same contents. */
	uint64_t size;
	uint64_t modified;
	struct build_id build_id;
};

/* A call may outlive everything else, so it has its own copy of all that it uses. */
struct file_call {
	struct timed_call call;
	struct mapped_file file;
	uint64_t clock_offset;
	int handle;
	bool is_elf;
	/* If this is false the file is only a likely match, which `device` and `inode` tell from others. */
	bool is_certain;
	uint64_t device;
	uint64_t inode;
	struct file_version version;
	uint64_t image_key;
	size_t room; /* The most memory that the image's source lines may take. */
	struct elf_image *image;
	char path[];
};

/*
 * Makes a call that looks for the file, starting from a copy of `handle`, which can be -1. If it finds the
 * file, the call gets a handle and a version. Returns NULL when out of memory.
 */
struct file_call *file_call_find(const struct mapped_file *file, int handle, uint64_t clock_offset);

/*
 * Makes a call that gets an image, unless the file is no longer at that version. Returns NULL when out of
 * memory.
 */
struct file_call *file_call_load(const struct mapped_file *file, int handle,
				 const struct file_version *version, uint64_t image_key);

/* Returns NULL if the call is not a file_call. */
struct file_call *file_call_from(struct timed_call *call);

/* Closes the handles, and frees the array. Closing the last one of a deleted file waits for its disk. */
void file_calls_close(struct timed_calls *calls, int *handles, size_t count);

enum text_result {
	TEXT_READ,
	TEXT_ABSENT, /* The file is missing. */
	TEXT_TOO_LARGE,
	TEXT_NO_ANSWER
};

/* Reads /proc/TID/maps. The caller frees *text. */
enum text_result file_calls_read_maps(struct timed_calls *calls, int32_t pid, int32_t tid, char **text);
