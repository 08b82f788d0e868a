#include "symbols/hotspot_vm.h"

#include <string.h>

#include "base/clock.h"

enum {
	MOST_TABLE_ENTRIES = 4096,
	MOST_COUNTERS = 1024,
	LONGEST_TABLE_NAME = 64,
	FIRST_VERSION_WITHOUT_ZERO_BYTES = 20
};

/* These four are as HotSpot has them. */
struct field_entry {
	uint64_t type, field, field_type;
	uint32_t is_static;
	uint64_t offset, address;
};

struct type_entry {
	uint64_t type, base;
	uint32_t traits[3];
	uint64_t size;
};

struct counters_header {
	uint8_t magic_and_version[7];
	uint8_t is_complete;
	uint32_t used, overflow;
	uint64_t modified;
	uint32_t first, count;
};

struct counter_entry {
	uint32_t size, name, length, traits, value;
};

static const struct {
	const char *type;
	const char *field;
	size_t place;
} fields[] = {
#define FIELD(name, type, field) { type, field, offsetof(struct jvm_layout, name) },
#include "symbols/hotspot_field_rows.inc"
	/* This is its name from JDK 21. */
	FIELD(method_flags, "ConstMethod", "_flags._flags")
#undef FIELD
};

static const char *const counter_names[COUNTER_COUNT] = {
	[COUNTER_UNLOADED] = "java.cls.unloadedClasses",
	[COUNTER_SHARED_UNLOADED] = "java.cls.sharedUnloadedClasses",
	[COUNTER_FULL_GCS] = "sun.gc.collector.1.invocations",
	[COUNTER_CONCURRENT_GCS] = "sun.gc.collector.2.invocations",
	[COUNTER_FULL_GC_START] = "sun.gc.collector.1.lastEntryTime",
	[COUNTER_CONCURRENT_GC_START] = "sun.gc.collector.2.lastEntryTime",
	[COUNTER_FULL_GC_END] = "sun.gc.collector.1.lastExitTime",
	[COUNTER_CONCURRENT_GC_END] = "sun.gc.collector.2.lastExitTime",
	[COUNTER_NOW] = "sun.os.hrt.ticks",
};

bool jvm_read(struct java_walk *java, uint64_t address, void *bytes, size_t size)
{
	size_t cost = 1 + size / JVM_BYTES_IN_A_READ;

	if (cost > java->reads_left) {
		java->reads_left = 0;
		memset(bytes, 0, size);
		return false;
	}
	java->reads_left -= cost;
	return process_memory_read(java->walk, address, bytes, size);
}

uint64_t jvm_number(struct java_walk *java, uint64_t address, size_t size)
{
	uint64_t value = 0;

	jvm_read(java, address, &value, size);
	return value;
}

static void read_name(struct java_walk *java, uint64_t address, char name[LONGEST_TABLE_NAME])
{
	if (!process_memory_read_text(java->walk, address, name, LONGEST_TABLE_NAME))
		memcpy(name, "?", sizeof("?"));
}

/* Returns a bit for the member of the layout that it has set, or 0. A `field` of 0 stands for the size. */
static uint64_t note_entry(struct java_walk *java, uint64_t type, uint64_t field, uint64_t value)
{
	char type_name[LONGEST_TABLE_NAME], field_name[LONGEST_TABLE_NAME] = "";

	read_name(java, type, type_name);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (strcmp(fields[i].type, type_name) != 0)
			continue;
		if (field && !*field_name)
			read_name(java, field, field_name);
		if (strcmp(fields[i].field, field_name) == 0) {
			memcpy((char *)&java->jvm->at + fields[i].place, &value, sizeof(value));
			return UINT64_C(1) << fields[i].place / sizeof(value);
		}
	}
	return 0;
}

/* Returns false if the tables cannot be read. */
static bool read_layout(struct java_walk *java, uint64_t structs, uint64_t types, bool *is_whole)
{
	struct field_entry field = { .type = 1 };
	struct type_entry type = { .type = 1 };
	uint64_t found = 0;

	for (size_t i = 0; field.type && i < MOST_TABLE_ENTRIES; i++) {
		if (!jvm_read(java, structs + i * sizeof(field), &field, sizeof(field)))
			return false;
		found |= note_entry(java, field.type, field.field,
				    field.is_static ? field.address : field.offset);
	}
	for (size_t i = 0; type.type && i < MOST_TABLE_ENTRIES; i++) {
		if (!jvm_read(java, types + i * sizeof(type), &type, sizeof(type)))
			return false;
		found |= note_entry(java, type.type, 0, type.size);
	}
	*is_whole = (size_t)__builtin_popcountll(found) == sizeof(struct jvm_layout) / sizeof(uint64_t);
	/* The process may have ended meanwhile. */
	return process_memory_read_ranges(
		java->walk, &(struct memory_range){ .address = types, .bytes = &type, .size = sizeof(type) },
		1);
}

static bool read_code_heaps(struct java_walk *java)
{
	const struct jvm_layout *at = &java->jvm->at;
	uint64_t array = jvm_pointer(java, at->code_heaps),
		 items = jvm_pointer(java, array + at->array_items);
	size_t count = jvm_number(java, array + at->array_length, sizeof(uint32_t));

	for (size_t i = 0; i < MIN(count, JVM_CODE_HEAPS); i++) {
		uint64_t heap = jvm_pointer(java, items + i * sizeof(uint64_t));

		java->jvm->heaps[i] = (struct code_heap){
			.start = jvm_pointer(java, heap + at->heap_memory + at->space_start),
			.end = jvm_pointer(java, heap + at->heap_memory + at->space_end),
			.segments = jvm_pointer(java, heap + at->heap_segments + at->space_start),
			.segment_bits = jvm_number(java, heap + at->heap_segment_bits, sizeof(uint32_t)) % 32,
		};
	}
	return java->jvm->heaps[0].start;
}

static bool is_known_version(uint32_t version)
{
#ifdef __x86_64__
	return version == 17 || version == 21;
#else
	return false;
#endif
}

void jvm_attach(struct java_walk *java, uint64_t structs, uint64_t types)
{
	struct jvm *jvm = java->jvm;
	bool is_whole;

	if (!read_layout(java, jvm_pointer(java, structs), jvm_pointer(java, types), &is_whole))
		return;
	jvm->version = (uint32_t)jvm_number(java, jvm->at.major_version, sizeof(uint32_t));
	jvm->call_stub_return = jvm_pointer(java, jvm->at.call_stub_return);
	if (!is_whole || (jvm->version && !is_known_version(jvm->version))) {
		jvm->status = JVM_UNKNOWN;
	} else if (jvm->version && jvm->call_stub_return && read_code_heaps(java)) {
		jvm->status = JVM_READY;
	}
}

const struct code_heap *jvm_code_heap(const struct jvm *jvm, uint64_t address)
{
	for (const struct code_heap *heap = jvm->heaps; heap < jvm->heaps + JVM_CODE_HEAPS; heap++)
		if (address >= heap->start && address < heap->end)
			return heap;
	return NULL;
}

/* The JVM adds counters until it has started. */
static void find_counters(struct java_walk *java)
{
	struct jvm *jvm = java->jvm;
	uint64_t start = jvm_pointer(java, jvm->at.counters), heap = jvm_pointer(java, jvm->at.java_heap);
	struct counters_header header;
	struct counter_entry entry;
	char name[LONGEST_TABLE_NAME];

	jvm->collections_address = heap ? heap + jvm->at.collections : 0;
	jvm_read(java, start, &header, sizeof(header));
	jvm->has_all_counters = start ? header.is_complete : heap;

	uint64_t address = start + header.first;

	for (size_t i = 0; i < MIN(header.count, MOST_COUNTERS); i++, address += entry.size) {
		jvm->has_all_counters &= jvm_read(java, address, &entry, sizeof(entry));
		read_name(java, address + entry.name, name);
		for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
			if (counter_names[counter] && strcmp(name, counter_names[counter]) == 0)
				jvm->counters[counter] = address + entry.value;
	}
}

/* One that still runs ends now. The JVM's clock is a little behind, which errs towards a later time. */
static uint64_t end_of_last_major_gc(const uint64_t values[COUNTER_COUNT], uint64_t now)
{
	uint64_t end = MAX(values[COUNTER_FULL_GC_END], values[COUNTER_CONCURRENT_GC_END]);

	if (MAX(values[COUNTER_FULL_GC_START], values[COUNTER_CONCURRENT_GC_START]) > end)
		return now;
	return now - MIN(now, values[COUNTER_NOW] - MIN(end, values[COUNTER_NOW]));
}

static bool note_counters(struct java_walk *java, const uint64_t values[COUNTER_COUNT])
{
	struct jvm *jvm = java->jvm;
	uint64_t now = clock_kernel_ns(java->walk->spaces->dso_cache.clock_offset);
	uint64_t unloaded = values[COUNTER_UNLOADED] + values[COUNTER_SHARED_UNLOADED];
	uint64_t gcs = values[COUNTER_FULL_GCS] + values[COUNTER_CONCURRENT_GCS];
	uint64_t changed_at = jvm->polled_at ? now : end_of_last_major_gc(values, now);

	/* Without the counters, any collection may have unloaded classes. Its time is not known. */
	if (!jvm->counters[COUNTER_UNLOADED]) {
		gcs = unloaded;
		changed_at = jvm->polled_at ? now : 0;
	}

	bool has_changed = unloaded != jvm->unloaded || gcs != jvm->major_gcs;

	if (unloaded != jvm->unloaded)
		jvm->classes_freed_until = changed_at;
	if (has_changed || (uint32_t)values[COUNTER_SWEPT] != jvm->swept)
		jvm->code_freed_until = changed_at;
	jvm->unloaded = unloaded;
	jvm->major_gcs = gcs;
	jvm->swept = (uint32_t)values[COUNTER_SWEPT];
	jvm->polled_at = java->now;
	return has_changed;
}

enum jvm_poll jvm_poll(struct java_walk *java, struct memory_range *ranges, size_t count)
{
	struct jvm *jvm = java->jvm;
	struct memory_range *ours = ranges + count - COUNTER_COUNT;
	uint64_t values[COUNTER_COUNT] = { 0 };

	if (!jvm->has_all_counters)
		find_counters(java);
	/* The last range can always be read, and so tells whether the process is there. */
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		ours[i] = (struct memory_range){ .address = jvm->counters[i],
						 .bytes = &values[i],
						 .size = jvm->counters[i] ? sizeof(*values) : 0 };
	if (!jvm->counters[COUNTER_UNLOADED] && jvm->collections_address) {
		ours[COUNTER_UNLOADED].address = jvm->collections_address;
		ours[COUNTER_UNLOADED].size = sizeof(uint32_t);
	}
	if (!jvm->counters[COUNTER_NOW]) {
		ours[COUNTER_NOW].address = jvm->at.major_version;
		ours[COUNTER_NOW].size = sizeof(uint32_t);
	}
	process_memory_read_ranges(java->walk, ranges, count);
	if (!ours[COUNTER_NOW].is_read)
		return JVM_GONE;
	return note_counters(java, values) ? JVM_HAS_FREED : JVM_UNCHANGED;
}

/* A number has up to five bytes. Each is worth 64 times the last, and one below 192 is the last. */
uint32_t number_stream_next(struct number_stream *stream)
{
	uint32_t sum = 0, bias = stream->version >= FIRST_VERSION_WITHOUT_ZERO_BYTES;

	for (uint32_t i = 0; stream->next < stream->end; i++) {
		uint32_t byte = *stream->next++;

		sum += (byte - bias) << 6 * i;
		if (byte < 192 || i == 4)
			return sum;
	}
	stream->has_failed = true;
	return 0;
}
