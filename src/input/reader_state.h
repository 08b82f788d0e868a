/* What reader.c, which feeds the model, shares with reader_open.c, which finds the recording and its start.
 */
#pragma once

#include "input/importer.h"
#include "input/reader.h"
#include "input/unpacker.h"
#include "input/unwrap.h"

enum {
	MAX_MACHINES = 256
};

struct reader {
	const char *path_name;
	const char *name; /* In an archive, it includes the member's. */
	char member_name[256];
	struct reader_options options;
	struct model *model;
	struct input input;
	struct wrapping wrapping;
	uint64_t file_size;
	uint64_t earlier_tasks; /* How many tasks the model got from other files. */

	/* The rest starts anew for each member of an archive. */
	const struct import_format *format; /* NULL for a Perfetto trace. */
	void *format_state;
	struct import import;
	struct unpacker unpacker;
	struct translator translator;
	struct importer importer;
	uint64_t packets;
	uint32_t machine_ids[MAX_MACHINES];
	bool at_end;
	uint64_t safe_until; /* No earlier event is expected any more. */
	uint64_t released_until;
	uint64_t fed_until; /* The latest event that has been fed. */
	uint64_t pushed_at_last_release;
};

/* Gives its subject to a message of an input, an unpacker or a format. */
int reader_name_the_file(const struct reader *reader, int rc, struct schedscope_error *err);

/* Reads a packet, or some of another format's events, into the sorter. */
int reader_read_more(struct reader *reader, struct schedscope_error *err);
