/* A frame and those inlined into it become one location. A string keeps its id in the pool. */
#include "export/pprof.h"

#include <endian.h>

#include <schedscope/message.h>

#include "base/text.h"
#include "codec/codec.h"
#include "export/formats.h"
#include "model/cgroup_name.h"
#include "pprof.fields.h"

DEFINE_SCOPED(struct schedscope_stream, schedscope_stream_free)

/* What has been written so far. Each entry is written when it is first needed. */
struct tables {
	struct schedscope_message *root;
	const struct profile *profile;
	struct map mappings;
	struct map files_with_lines;  /* By the key of a mapping. */
	struct frame_table functions; /* Its stacks are the locations. */
};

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

static void add_cgroup_labels(struct schedscope_message *sample, struct profile_export *export,
			      uint32_t cgroup)
{
	struct profile *profile = &export->profile;
	struct cgroup_name name = cgroup_name_of(&export->aliases, profile_text(profile, cgroup));
	struct cgroup_name_parts parts = cgroup_name_parts(&name);

	for (size_t i = 0; i < ARRAY_SIZE(parts.items); i++)
		if (*parts.items[i].value)
			add_pair(sample, PPROF_SAMPLE__LABEL, text_id(profile, parts.items[i].key),
				 text_id(profile, parts.items[i].value));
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
	if (stack->cgroup)
		add_cgroup_labels(sample, export, stack->cgroup);
}

static uint64_t mapping_key(const struct interned_frame *frame)
{
	return (uint64_t)frame->file << 32 | frame->build_id;
}

/* This and the next two return an id, or 0 when out of memory. */
static uintptr_t add_mapping(struct tables *tables, const struct interned_frame *frame)
{
	uint64_t key = mapping_key(frame);
	uintptr_t id = (uintptr_t)map_get(&tables->mappings, key);
	struct schedscope_message mapping;

	if (id || !map_put(&tables->mappings, key, (void *)(id = tables->mappings.count + 1)))
		return (uintptr_t)map_get(&tables->mappings, key);
	schedscope_message_begin(tables->root, PPROF__MAPPING, &mapping);
	schedscope_message_uint(&mapping, PPROF_MAPPING__ID, id);
	schedscope_message_uint(&mapping, PPROF_MAPPING__MEMORY_LIMIT, INT64_MAX);
	schedscope_message_uint(&mapping, PPROF_MAPPING__FILENAME, frame->file);
	schedscope_message_uint(&mapping, PPROF_MAPPING__BUILD_ID, frame->build_id);
	schedscope_message_uint(&mapping, PPROF_MAPPING__HAS_FUNCTIONS, true);
	if (map_get(&tables->files_with_lines, key)) {
		schedscope_message_uint(&mapping, PPROF_MAPPING__HAS_FILENAMES, true);
		schedscope_message_uint(&mapping, PPROF_MAPPING__HAS_LINE_NUMBERS, true);
		schedscope_message_uint(&mapping, PPROF_MAPPING__HAS_INLINE_FRAMES, true);
	}
	schedscope_message_end(&mapping);
	return id;
}

static uint32_t add_function(struct tables *tables, const struct interned_frame *frame)
{
	size_t known = frame_table_count(&tables->functions);
	uint32_t id = frame_table_add(
		&tables->functions, &(struct interned_frame){ .name = frame->name, .source = frame->source });
	struct schedscope_message function;

	if (id <= known)
		return id;
	schedscope_message_begin(tables->root, PPROF__FUNCTION, &function);
	schedscope_message_uint(&function, PPROF_FUNCTION__ID, id);
	schedscope_message_uint(&function, PPROF_FUNCTION__NAME, frame->name);
	if (frame->source)
		schedscope_message_uint(&function, PPROF_FUNCTION__FILENAME, frame->source);
	schedscope_message_end(&function);
	return id;
}

/* All frames but the last are inlined. */
static uint32_t add_location(struct tables *tables, const uint32_t *frames, size_t count)
{
	const struct frame_table *all = &tables->profile->frames;
	const struct interned_frame *outermost = frame_table_get(all, frames[count - 1]);
	size_t known = frame_table_stack_count(&tables->functions);
	uint32_t id = frame_table_add_stack(&tables->functions, frames, count), functions[STACK_DEPTH_LIMIT];
	struct schedscope_message location;

	if (id <= known)
		return id;

	uintptr_t mapping = add_mapping(tables, outermost);

	for (size_t i = 0; i < count; i++)
		if (!(functions[i] = add_function(tables, frame_table_get(all, frames[i]))))
			return 0;
	schedscope_message_begin(tables->root, PPROF__LOCATION, &location);
	schedscope_message_uint(&location, PPROF_LOCATION__ID, id);
	schedscope_message_uint(&location, PPROF_LOCATION__MAPPING_ID, mapping);
	schedscope_message_uint(&location, PPROF_LOCATION__ADDRESS, outermost->address);
	for (size_t i = 0; i < count; i++)
		add_pair(&location, PPROF_LOCATION__LINE, functions[i],
			 frame_table_get(all, frames[i])->line);
	schedscope_message_end(&location);
	return mapping ? id : 0;
}

static bool add_sample(struct tables *tables, struct profile_export *export,
		       const struct profile_stack *stack)
{
	struct schedscope_message sample, locations;
	uint32_t ids[STACK_DEPTH_LIMIT];
	size_t count = 0;

	for (size_t first = 0, end = 1; end <= stack->depth; end++) {
		if (end < stack->depth && profile_frame(tables->profile, stack, end - 1)->is_inlined)
			continue;
		if (!(ids[count++] = add_location(tables, stack->frames + first, end - first)))
			return false;
		first = end;
	}
	schedscope_message_begin(tables->root, PPROF__SAMPLE, &sample);
	schedscope_message_begin(&sample, PPROF_SAMPLE__LOCATION_ID, &locations);
	for (size_t i = 0; i < count; i++)
		schedscope_message_raw_varint(&locations, ids[i]);
	schedscope_message_end(&locations);
	schedscope_message_uint(&sample, PPROF_SAMPLE__VALUE, stack->samples);
	schedscope_message_uint(&sample, PPROF_SAMPLE__VALUE, stack->ns);
	add_labels(&sample, export, stack);
	schedscope_message_end(&sample);
	return true;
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
static bool add_samples(struct schedscope_message *root, struct profile_export *export)
{
	const struct profile *profile = &export->profile;
	struct tables tables = { .root = root, .profile = profile };
	struct interned_frame program = { 0 };
	bool ok = find_main_program(profile, &program);

	for (size_t id = 1; ok && id <= frame_table_count(&profile->frames); id++) {
		const struct interned_frame *frame = frame_table_get(&profile->frames, id);

		ok = !frame->source || map_put(&tables.files_with_lines, mapping_key(frame), &tables);
	}
	ok = ok && add_mapping(&tables, &program);
	for (size_t i = 0; ok && i < profile->stack_count; i++)
		ok = add_sample(&tables, export, profile->stacks[i]);
	map_release(&tables.mappings, NULL);
	map_release(&tables.files_with_lines, NULL);
	frame_table_release(&tables.functions);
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
	if (!add_samples(root, export))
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
	.holds_lines = true,
	PROFILE_STEPS,
	.end = end,
};
