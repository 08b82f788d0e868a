/* What we know of one HotSpot JVM: its layout, its counters, and the code and methods that have been read. */
#pragma once

#include "symbols/walk.h"

enum {
	JVM_CODE_HEAPS = 4,
	JVM_BYTES_IN_A_READ = 256, /* A larger read counts as several. */
	JVM_BLOBS_IN_A_WALK = 512
};

struct jvm_layout {
#define FIELD(name, type, field) uint64_t name;
#include "symbols/hotspot_field_rows.inc"
#undef FIELD
};

struct code_heap {
	uint64_t start;
	uint64_t end;
	uint64_t segments; /* Has a byte for each segment, which says how far back its block begins. */
	uint32_t segment_bits;
};

/* The performance counters that say when classes or code may have been freed. */
enum jvm_counter {
	COUNTER_UNLOADED,
	COUNTER_SHARED_UNLOADED,
	COUNTER_FULL_GCS,
	COUNTER_CONCURRENT_GCS,
	COUNTER_SWEPT, /* This is a variable of JDK 17, which frees code without a collection. */
	COUNTER_FULL_GC_START,
	COUNTER_CONCURRENT_GC_START,
	COUNTER_FULL_GC_END,
	COUNTER_CONCURRENT_GC_END,
	COUNTER_NOW,
	COUNTER_COUNT
};

/* Times are those of stacks. */
struct jvm {
	struct runtime_state state;
	enum {
		JVM_ABSENT,
		JVM_UNKNOWN,
		JVM_READY
	} status;
	size_t searched_vmas;
	uint64_t retry_after;

	struct jvm_layout at;
	uint32_t version;
	uint64_t call_stub_return;
	struct code_heap heaps[JVM_CODE_HEAPS];

	uint64_t counters[COUNTER_COUNT]; /* Their addresses, or 0. */
	bool has_all_counters;
	uint64_t collections_address; /* It stands in for the counters, if they are turned off. */
	uint64_t polled_at;
	uint64_t unloaded;
	uint64_t major_gcs;
	uint64_t swept;
	uint64_t classes_freed_until; /* Memory may have changed hands since a stack from before this time. */
	uint64_t code_freed_until;    /* Likewise. */

	struct code_blob **blobs; /* They are sorted, and do not overlap. */
	size_t blob_count;
	size_t blob_capacity;
	struct code_blob *dropped_blobs;
	uint32_t newest_id;
	uint64_t walks;
	struct map methods;
	struct map loaders; /* Holds when each class loader was first seen. */
	size_t bytes;
	size_t bytes_at_last_gc;
};

/* One pass over adjacent Java frames. It trusts the caches, which are checked when it has ended. */
struct java_walk {
	struct jvm *jvm;
	struct walk *walk;
	uint64_t time; /* When the stack was taken. */
	uint64_t now;
	size_t reads_left;
	bool has_read_method;
	bool is_gone; /* The process does not answer, so nothing can be checked. */
	size_t unnamed;
	size_t blob_count;
	struct code_blob *blobs[JVM_BLOBS_IN_A_WALK]; /* Those that are to be checked. */
};

/* These are process_memory's reads, within the walk's allowance. The second gives 0 if it cannot read. */
bool jvm_read(struct java_walk *java, uint64_t address, void *bytes, size_t size);
uint64_t jvm_number(struct java_walk *java, uint64_t address, size_t size);

static inline uint64_t jvm_pointer(struct java_walk *java, uint64_t address)
{
	return jvm_number(java, address, sizeof(uint64_t));
}

/* Takes the addresses of libjvm's two tables. The status stays JVM_ABSENT if it is worth trying again. */
void jvm_attach(struct java_walk *java, uint64_t structs, uint64_t types);

const struct code_heap *jvm_code_heap(const struct jvm *jvm, uint64_t address);

enum jvm_poll {
	JVM_UNCHANGED,
	JVM_HAS_FREED,
	JVM_GONE
};

/* Reads the counters. They go into the last COUNTER_COUNT of the ranges, which are read in the same step. */
enum jvm_poll jvm_poll(struct java_walk *java, struct memory_range *ranges, size_t count);

/* The JVM's compressed tables are streams of numbers. */
struct number_stream {
	const uint8_t *next;
	const uint8_t *end;
	uint32_t version;
	bool has_failed;
};

uint32_t number_stream_next(struct number_stream *stream);
