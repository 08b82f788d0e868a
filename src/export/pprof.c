/* A frame becomes a location and a function, both with its id. A string keeps its id in the pool. */
#include "export/pprof.h"

#include <endian.h>

#include <schedscope/message.h>

#include "base/text.h"
#include "codec/codec.h"
#include "export/formats.h"
#include "pprof.fields.h"

DEFINE_SCOPED(struct schedscope_stream, schedscope_stream_free)

static uint32_t text_id(struct profile *profile, const char *text)
{
	return string_pool_intern(&profile->strings, text, strlen(text));
}

/* Adds a message that consists of two numbers, in fields 1 and 2. */
static void add_pair(struct schedscope_message *parent, uint32_t field, uint64_t first, uint64_t second)
{
	struct schedscope_message pair;

	schedscope_message_begin(parent, field, &pair);
	schedscope_message_uint(&pair, 1, first);
	schedscope_message_uint(&pair, 2, second);
	schedscope_message_end(&pair);
}

static void add_labels(struct schedscope_message *sample, struct profile_export *export,
		       const struct profile_stack *stack)
{
	struct profile *profile = &export->profile;
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", stack->pid);

	const struct {
		const char *key;
		uint32_t value;
	} labels[] = {
		{ "thread", stack->label },
		{ "process", stack->process },
		{ "pid", stack->pid ? text_id(profile, pid) : 0 },
		{ "cgroup", stack->cgroup },
		{ "host", *export->host ? text_id(profile, export->host) : 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (labels[i].value)
			add_pair(sample, PPROF_SAMPLE__LABEL, text_id(profile, labels[i].key),
				 labels[i].value);
}

static void add_sample(struct schedscope_message *root, struct profile_export *export,
		       const struct profile_stack *stack)
{
	struct schedscope_message sample, locations;

	schedscope_message_begin(root, PPROF__SAMPLE, &sample);
	schedscope_message_begin(&sample, PPROF_SAMPLE__LOCATION_ID, &locations);
	for (size_t i = 0; i < stack->depth; i++)
		schedscope_message_raw_varint(&locations, stack->frames[i]);
	schedscope_message_end(&locations);
	schedscope_message_uint(&sample, PPROF_SAMPLE__VALUE, stack->samples);
	schedscope_message_uint(&sample, PPROF_SAMPLE__VALUE, stack->ns);
	add_labels(&sample, export, stack);
	schedscope_message_end(&sample);
}

static uint64_t mapping_key(const struct interned_frame *frame)
{
	return (uint64_t)frame->file << 32 | frame->build_id;
}

/* Returns the mapping's id, or 0 when out of memory. */
static uintptr_t add_mapping(struct schedscope_message *root, struct map *mappings,
			     const struct interned_frame *frame)
{
	uint64_t key = mapping_key(frame);
	uintptr_t id = (uintptr_t)map_get(mappings, key);
	struct schedscope_message mapping;

	if (id || !map_put(mappings, key, (void *)(id = mappings->count + 1)))
		return (uintptr_t)map_get(mappings, key);
	schedscope_message_begin(root, PPROF__MAPPING, &mapping);
	schedscope_message_uint(&mapping, PPROF_MAPPING__ID, id);
	schedscope_message_uint(&mapping, PPROF_MAPPING__MEMORY_LIMIT, INT64_MAX);
	schedscope_message_uint(&mapping, PPROF_MAPPING__FILENAME, frame->file);
	schedscope_message_uint(&mapping, PPROF_MAPPING__BUILD_ID, frame->build_id);
	schedscope_message_uint(&mapping, PPROF_MAPPING__HAS_FUNCTIONS, true);
	schedscope_message_end(&mapping);
	return id;
}

/* A trace does not say which file a process executed. Libraries and the loader are known by their names. */
static bool is_program(const char *path)
{
	const char *name = strrchr(path, '/'), *suffix = name;

	while (suffix && (suffix = strstr(suffix + 1, ".so")))
		if (!suffix[strlen(".so")] || suffix[strlen(".so")] == '.')
			return false;
	return name != NULL;
}

/* Finds a frame of the program with the most time, if there is one. Returns false when out of memory. */
static bool find_main_program(const struct profile *profile, struct interned_frame *found)
{
	struct map totals = { 0 };
	uint64_t most = 0;
	bool ok = true;

	for (size_t i = 0; ok && i < profile->stack_count; i++) {
		const struct profile_stack *stack = profile->stacks[i];
		size_t depth = stack->depth;

		while (depth &&
		       !is_program(profile_text(profile, profile_frame(profile, stack, depth - 1)->file)))
			depth--;
		if (!depth)
			continue;

		const struct interned_frame *frame = profile_frame(profile, stack, depth - 1);
		uint64_t *total = map_get_or_add(&totals, mapping_key(frame), sizeof(*total));

		ok = total != NULL;
		if (ok && (*total += stack->ns) > most) {
			most = *total;
			*found = *frame;
		}
	}
	map_release(&totals, free);
	return ok;
}

/* pprof takes the first mapping for the main program. If there is none, that mapping has no name. */
static bool add_frames(struct schedscope_message *root, const struct profile *profile)
{
	struct interned_frame program = { 0 };
	struct map mappings = { 0 };
	bool ok = find_main_program(profile, &program) && add_mapping(root, &mappings, &program);

	for (size_t id = 1; ok && id <= frame_table_count(&profile->frames); id++) {
		const struct interned_frame *frame = frame_table_get(&profile->frames, id);
		uintptr_t mapping = add_mapping(root, &mappings, frame);
		struct schedscope_message location, line;

		ok = mapping != 0;
		add_pair(root, PPROF__FUNCTION, id, frame->name);
		schedscope_message_begin(root, PPROF__LOCATION, &location);
		schedscope_message_uint(&location, PPROF_LOCATION__ID, id);
		schedscope_message_uint(&location, PPROF_LOCATION__MAPPING_ID, mapping);
		schedscope_message_uint(&location, PPROF_LOCATION__ADDRESS, frame->address);
		schedscope_message_begin(&location, PPROF_LOCATION__LINE, &line);
		schedscope_message_uint(&line, PPROF_LINE__FUNCTION_ID, id);
		schedscope_message_end(&line);
		schedscope_message_end(&location);
	}
	map_release(&mappings, NULL);
	return ok;
}

static bool encode(struct profile_export *export, struct schedscope_message *root)
{
	static const char *const value_names[STACK_KIND_COUNT] = { "cpu", "off_cpu", "waker" };
	const char *value_name = export->of_sections ? "wall" : value_names[export->kind];
	struct profile *profile = &export->profile;
	char escaped[5 * TEXT_LINE_SIZE];

	add_pair(root, PPROF__SAMPLE_TYPE, text_id(profile, "samples"), text_id(profile, "count"));
	add_pair(root, PPROF__SAMPLE_TYPE, text_id(profile, value_name), text_id(profile, "nanoseconds"));
	/* Parca and Pyroscope name a profile by its period's type. */
	add_pair(root, PPROF__PERIOD_TYPE, text_id(profile, value_name), text_id(profile, "nanoseconds"));
	schedscope_message_uint(root, PPROF__PERIOD,
				export->kind == STACK_CPU
					? profile->ns[STACK_CPU] / MAX(profile->counts[STACK_CPU].all, 1)
					: 1);
	for (size_t i = 0; i < profile->stack_count; i++)
		add_sample(root, export, profile->stacks[i]);
	if (!add_frames(root, profile))
		return false;
	/* Strings must be UTF-8, and pprof prints them to a terminal as they are. */
	schedscope_message_string(root, PPROF__STRING_TABLE, "");
	for (uint32_t id = 1; id <= profile->strings.count; id++)
		schedscope_message_string(root, PPROF__STRING_TABLE,
					  text_escape(profile_text(profile, id), escaped, sizeof(escaped)));
	schedscope_message_uint(root, PPROF__TIME_NANOS, export->wall_start);
	schedscope_message_uint(root, PPROF__DURATION_NANOS, export->duration);
	return true;
}

static bool write_gzipped(uint8_t *bytes, uint32_t size, FILE *out)
{
	static const uint8_t header[10] = { 0x1f, 0x8b, 8 };
	uint32_t trailer[] = { htole32(codec_crc32(0, bytes, size)), htole32(size) };
	uint32_t capacity = size + size / 8 + 1024;
	SCOPED(free) struct deflater *deflater = deflater_new();
	SCOPED(free) uint8_t *compressed = malloc(capacity);
	struct codec_buffers buffers = { bytes, size, compressed, capacity };

	if (!deflater || !compressed || !deflater_run(deflater, &buffers, true))
		return false;
	fwrite(header, sizeof(header), 1, out);
	fwrite(compressed, capacity - buffers.out_left, 1, out);
	fwrite(trailer, sizeof(trailer), 1, out);
	return true;
}

bool pprof_write(struct profile_export *export, FILE *out)
{
	SCOPED(schedscope_stream_free) struct schedscope_stream *stream = schedscope_stream_new_heap(0);
	struct schedscope_message root;

	if (!stream)
		return false;
	schedscope_message_init(&root, stream);
	if (!encode(export, &root))
		return false;

	size_t size = schedscope_stream_size(stream);
	SCOPED(free) uint8_t *bytes = size <= INT32_MAX ? malloc(size) : NULL;

	return bytes && schedscope_stream_heap_copy(stream, bytes, size) == 0 &&
	       write_gzipped(bytes, (uint32_t)size, out);
}

static bool end(struct export_job *job)
{
	return profiles_end(job, pprof_write);
}

const struct export_format export_pprof = {
	.name = "pprof",
	.extensions = EXTENSIONS(".pprof", ".prof", ".pb.gz"),
	.is_binary = true,
	PROFILE_STEPS,
	.end = end,
};
