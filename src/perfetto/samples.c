#include "perfetto/samples.h"

#include "base/macros.h"

enum {
	SAMPLE_OVERHEAD_BOUND = 512,
	FRAME_OVERHEAD_BOUND = 176,
	ADDRESS_BITS = 40,
	CPU_MODE_KERNEL = 1,
	CPU_MODE_USER = 2,
	COUNTER_CPU_CLOCK = 1
};

/* The intern functions add what is new to `out`, and return an iid; 0 when out of memory. */
struct interning {
	struct sample_tables *tables;
	struct schedscope_message *out;
};

static const char *const timebase_names[STACK_KIND_COUNT] = { "cpu_ns", "offcpu_ns", "waker_ns" };

/* The UI's flame graph of a process takes every kind together, so these stand apart under a root. */
static const struct stack_frame root_frames[STACK_KIND_COUNT] = {
	[STACK_OFF_CPU] = { "[off-CPU]", "", "", 0 },
	[STACK_WAKER] = { "[waker]", "", "", 0 },
};

size_t sample_size_bound(const struct stack *stack)
{
	size_t size = SAMPLE_OVERHEAD_BOUND + (stack->variable ? strlen(stack->variable) : 0);

	for (const struct stack_frame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
		size += FRAME_OVERHEAD_BOUND + strlen(frame->name) +
			(frame->source ? strlen(frame->source) : 0);
		size += frame > stack->frames && frame->file == frame[-1].file
				? 0
				: strlen(frame->file) + strlen(frame->build_id);
	}
	return size;
}

/* Sets *iid, and returns whether the text is new. */
static bool intern(struct string_pool *pool, const char *text, uint32_t *iid)
{
	size_t before = pool->count;

	*iid = string_pool_intern(pool, text, strlen(text));
	return pool->count > before;
}

static void add_string(struct interning *interning, uint32_t table, uint32_t iid, const void *bytes,
		       size_t size)
{
	struct schedscope_message entry;

	schedscope_message_begin(interning->out, table, &entry);
	schedscope_message_uint(&entry, INTERNED_STRING__IID, iid);
	schedscope_message_bytes(&entry, INTERNED_STRING__STR, bytes, size);
	schedscope_message_end(&entry);
}

static uint32_t intern_text(struct interning *interning, struct string_pool *pool, uint32_t table,
			    const char *text)
{
	uint32_t iid;

	if (intern(pool, text, &iid))
		add_string(interning, table, iid, text, strlen(text));
	return iid;
}

static uint32_t intern_build_id(struct interning *interning, const char *hex)
{
	uint8_t bytes[64];
	size_t size = MIN(strlen(hex) / 2, sizeof(bytes));
	uint32_t iid;

	if (!intern(&interning->tables->build_ids, hex, &iid))
		return iid;
	for (size_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	add_string(interning, INTERNED_DATA__BUILD_IDS, iid, bytes, size);
	return iid;
}

/* The path goes in as one part and without its first slash, since Perfetto puts one before each part. */
static uint32_t intern_mapping(struct interning *interning, const struct stack_frame *frame)
{
	const char *path = frame_is_kernel(frame) ? KERNEL_MAPPING : frame->file + (*frame->file == '/');
	bool has_build_id = strlen(frame->build_id) >= 2;
	uint32_t build_id = has_build_id ? intern_build_id(interning, frame->build_id) : 0;
	uint32_t path_iid =
		intern_text(interning, &interning->tables->paths, INTERNED_DATA__MAPPING_PATHS, path);
	struct schedscope_message entry;
	char key[32];
	uint32_t iid;

	if (!path_iid || (has_build_id && !build_id))
		return 0;
	snprintf(key, sizeof(key), "%x %x", build_id, path_iid);
	if (!intern(&interning->tables->mappings, key, &iid))
		return iid;
	schedscope_message_begin(interning->out, INTERNED_DATA__MAPPINGS, &entry);
	schedscope_message_uint(&entry, MAPPING__IID, iid);
	if (build_id)
		schedscope_message_uint(&entry, MAPPING__BUILD_ID, build_id);
	schedscope_message_uint(&entry, MAPPING__PATH_STRING_IDS, path_iid);
	schedscope_message_end(&entry);
	return iid;
}

/*
 * The trace processor takes frames with one name and rel_pc to be the same, and keeps the first one's line.
 * So the source and the line go into the top bits. Ids would not do, since they change from chunk to chunk.
 */
static uint64_t rel_pc_of(const struct stack_frame *frame)
{
	uint64_t hash = 0;

	for (const char *next = frame->source; *next; next++)
		hash = map_mix(hash ^ (unsigned char)*next);
	return (frame->address ^ (hash + frame->line) << ADDRESS_BITS) & INT64_MAX;
}

/* The mapping stands for both the file and the build id. */
static uint32_t intern_frame(struct interning *interning, const struct stack_frame *in, uint32_t mapping)
{
	struct sample_tables *tables = interning->tables;
	struct interned_frame frame = {
		.name = intern_text(interning, &tables->names, INTERNED_DATA__FUNCTION_NAMES, in->name),
		.file = mapping,
		.source = in->source ? intern_text(interning, &tables->sources, INTERNED_DATA__SOURCE_PATHS,
						   in->source)
				     : 0,
		.line = in->source ? in->line : 0,
		.is_inlined = in->is_inlined,
		.address = in->ticket ? in->ticket : in->address,
	};
	size_t known = frame_table_count(&tables->frames);
	uint32_t iid = frame.name && mapping && !frame.source == !in->source
			       ? frame_table_add(&tables->frames, &frame)
			       : 0;
	struct schedscope_message entry;

	if (iid <= known)
		return iid;
	schedscope_message_begin(interning->out, INTERNED_DATA__FRAMES, &entry);
	schedscope_message_uint(&entry, FRAME__IID, iid);
	schedscope_message_uint(&entry, FRAME__FUNCTION_NAME_ID, frame.name);
	schedscope_message_uint(&entry, FRAME__MAPPING_ID, mapping);
	schedscope_message_uint(&entry, FRAME__REL_PC,
				in->source && !in->ticket ? rel_pc_of(in) : frame.address);
	if (in->source) {
		schedscope_message_uint(&entry, FRAME__SOURCE_PATH_IID, frame.source);
		schedscope_message_uint(&entry, FRAME__FUNCTION_ADDRESS, frame.address);
	}
	if (frame.line)
		schedscope_message_uint(&entry, FRAME__LINE_NUMBER, frame.line);
	if (frame.is_inlined)
		schedscope_message_uint(&entry, FRAME__IS_INLINED, true);
	schedscope_message_end(&entry);
	return iid;
}

static uint32_t intern_callstack(struct interning *interning, const uint32_t *frames, size_t count)
{
	size_t known = frame_table_stack_count(&interning->tables->frames);
	uint32_t iid = frame_table_add_stack(&interning->tables->frames, frames, count);
	struct schedscope_message entry;

	if (iid <= known)
		return iid;
	schedscope_message_begin(interning->out, INTERNED_DATA__CALLSTACKS, &entry);
	schedscope_message_uint(&entry, CALLSTACK__IID, iid);
	for (size_t i = 0; i < count; i++)
		schedscope_message_uint(&entry, CALLSTACK__FRAME_IDS, frames[i]);
	schedscope_message_end(&entry);
	return iid;
}

/* Perfetto lists the outermost frame first. */
static uint32_t intern_stack(struct interning *interning, const struct stack *stack)
{
	const struct stack_frame *root = &root_frames[stack->kind];
	uint32_t frames[STACK_DEPTH_LIMIT + 1], mapping = 0;
	size_t count = 0;

	if (root->name && !(frames[count++] = intern_frame(interning, root, intern_mapping(interning, root))))
		return 0;
	for (size_t i = stack->depth; i--;) {
		const struct stack_frame *frame = &stack->frames[i];

		if (i + 1 == stack->depth || frame->file != frame[1].file)
			mapping = intern_mapping(interning, frame);
		if (!(frames[count++] = intern_frame(interning, frame, mapping)))
			return 0;
	}
	return intern_callstack(interning, frames, count);
}

static struct packet_stream sequence_of(const struct packet_stream *out, enum stack_kind kind)
{
	return (struct packet_stream){ .bytes = out->bytes,
				       .machine_id = out->machine_id,
				       .sequence = SEQUENCE_OF_STACKS(kind) };
}

static void begin_sequence(const struct packet_stream *sequence, enum stack_kind kind)
{
	struct packet packet;
	struct schedscope_message samples, timebase;

	schedscope_message_begin(packet_begin(&packet, sequence, 0, TRACE_PACKET__TRACE_PACKET_DEFAULTS),
				 PACKET_DEFAULTS__PERF_SAMPLE_DEFAULTS, &samples);
	schedscope_message_begin(&samples, PERF_SAMPLE_DEFAULTS__TIMEBASE, &timebase);
	schedscope_message_uint(&timebase, TIMEBASE__COUNTER, COUNTER_CPU_CLOCK);
	schedscope_message_string(&timebase, TIMEBASE__NAME, timebase_names[kind]);
	schedscope_message_end(&timebase);
	schedscope_message_end(&samples);
	schedscope_message_end(&packet.payload);
	schedscope_message_uint(&packet.envelope, TRACE_PACKET__SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	schedscope_message_end(&packet.envelope);
}

/* A waker's stack gets the time of the wakeup, and an off-CPU stack that of the sleep's start. */
bool sample_write(struct sample_tables *tables, const struct packet_stream *out, const struct event *event,
		  struct sample_times times)
{
	const struct stack *stack = event->stack;
	struct packet_stream sequence = sequence_of(out, stack->kind);
	uint64_t start = MAX(stack->start, times.from), end = stack->start + stack->ns;
	uint64_t time = stack->kind == STACK_WAKER ? end : start, stamp = MAX(time, times.last_preamble);
	struct packet packet;

	if (!tables->begun)
		begin_sequence(&sequence, stack->kind);
	tables->begun = true;

	struct interning interning = { tables,
				       packet_begin(&packet, &sequence, stamp, TRACE_PACKET__INTERNED_DATA) };
	uint32_t callstack = intern_stack(&interning, stack);
	uint32_t variable = stack->variable ? intern_text(&interning, &tables->names,
							  INTERNED_DATA__FUNCTION_NAMES, stack->variable)
					    : 0;
	struct schedscope_message *sample = &packet.payload;

	schedscope_message_end(&packet.payload);
	schedscope_message_begin(&packet.envelope, TRACE_PACKET__PERF_SAMPLE, sample);
	/* The UI draws a counter track for each CPU that a kind's samples name, and a sleep is on no CPU. */
	schedscope_message_uint(sample, stack->kind == STACK_CPU ? PERF_SAMPLE__CPU : PERF_SAMPLE__EVENT_CPU,
				event->cpu);
	schedscope_message_uint(sample, PERF_SAMPLE__PID, (uint32_t)stack->pid);
	schedscope_message_uint(sample, PERF_SAMPLE__TID, (uint32_t)event->tid);
	schedscope_message_uint(sample, PERF_SAMPLE__CALLSTACK_IID, callstack);
	schedscope_message_uint(sample, PERF_SAMPLE__CPU_MODE,
				frame_is_kernel(stack->frames) ? CPU_MODE_KERNEL : CPU_MODE_USER);
	schedscope_message_uint(sample, PERF_SAMPLE__TIMEBASE_COUNT, end - start);

	const uint64_t extras[][2] = {
		{ PERF_SAMPLE__KIND, stack->kind },
		{ PERF_SAMPLE__ENDING, stack->ending },
		{ PERF_SAMPLE__KNOWN_AFTER, times.now - MIN(time, times.now) },
		{ PERF_SAMPLE__MOVED_BY, stamp - time },
		{ PERF_SAMPLE__WAKEE, (uint32_t)stack->wakee },
		{ PERF_SAMPLE__IO_WAIT, stack->io_wait },
		{ PERF_SAMPLE__VARIABLE_IID, variable },
		{ PERF_SAMPLE__UNFINISHED, stack->unfinished },
	};

	for (size_t i = 0; i < ARRAY_SIZE(extras); i++)
		if (extras[i][1])
			schedscope_message_uint(sample, (uint32_t)extras[i][0], extras[i][1]);
	packet_end(&packet);
	return callstack != 0;
}

/* Perfetto gives an address one name for all time, so it is not told of those that had several. */
void sample_write_late_name(const struct packet_stream *out, uint64_t time, const struct late_name *late)
{
	struct packet packet;
	struct schedscope_message address, line;
	struct schedscope_message *symbols =
		packet_begin(&packet, out, time,
			     late->is_only ? TRACE_PACKET__MODULE_SYMBOLS : TRACE_PACKET__TIMED_SYMBOLS);

	schedscope_message_string(symbols, MODULE_SYMBOLS__PATH, "/" JIT_FILE);
	schedscope_message_begin(symbols, MODULE_SYMBOLS__ADDRESS_SYMBOLS, &address);
	schedscope_message_uint(&address, ADDRESS_SYMBOLS__ADDRESS, late->ticket);
	if (late->from)
		schedscope_message_uint(&address, ADDRESS_SYMBOLS__FROM, late->from);
	schedscope_message_begin(&address, ADDRESS_SYMBOLS__LINES, &line);
	schedscope_message_string(&line, LINE__FUNCTION_NAME, late->name);
	if (*late->source) {
		schedscope_message_string(&line, LINE__SOURCE_FILE_NAME, late->source);
		schedscope_message_uint(&line, LINE__LINE_NUMBER, late->line);
	}
	schedscope_message_end(&line);
	schedscope_message_end(&address);
	packet_end(&packet);
}

void sample_write_loss(const struct packet_stream *out, uint64_t time, uint64_t count)
{
	struct packet_stream sequence = sequence_of(out, STACK_CPU);
	struct packet packet;

	schedscope_message_uint(packet_begin(&packet, &sequence, time, TRACE_PACKET__PERF_SAMPLE),
				PERF_SAMPLE__CPU, 0);
	schedscope_message_uint(&packet.payload, PERF_SAMPLE__KERNEL_RECORDS_LOST, count);
	packet_end(&packet);
}

void sample_tables_release(struct sample_tables *tables)
{
	string_pool_release(&tables->names);
	string_pool_release(&tables->paths);
	string_pool_release(&tables->sources);
	string_pool_release(&tables->build_ids);
	string_pool_release(&tables->mappings);
	frame_table_release(&tables->frames);
	tables->begun = false;
}
