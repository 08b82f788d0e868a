/* The tables of a sequence of stack samples, for samples.c and for what feeds it Perfetto's. */
#pragma once

#include "input/translator.h"

enum {
	SAMPLE_NAME_LIMIT = 1024
};

/* Each maps an iid to what it stands for, on the heap. */
struct sample_tables {
	struct map names;
	struct map paths;
	struct map sources;
	struct map build_ids;
	struct map mappings;   /* Two iids: the path and the build id. */
	struct map frames;     /* The name, the mapping, the address, the source, the line and whether it is
				  inlined. */
	struct map callstacks; /* The count, and that many frames. */
	size_t bytes;
	uint64_t last_use; /* One more than the time of the latest event that refers to them; 0 for none. */
	struct sample_tables *next_retired;
};

/* Returns the tables of the packet's sequence, which are new if it clears them; NULL after a failure. */
struct sample_tables *samples_tables_of(struct translator *translator, const Pb__TracePacket *packet);

/* The first definition of an iid stands. */
void samples_define(struct translator *translator, struct sample_tables *tables, const Pb__InternedData *in);

void samples_push(struct translator *translator, struct sample_tables *tables, const Pb__PerfSample *sample,
		  uint64_t time);
