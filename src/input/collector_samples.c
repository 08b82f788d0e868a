/* Rewrites the stack samples of Perfetto's collector, traced_perf, in the form of our own. */
#include <inttypes.h>
#include <limits.h>
#include <setjmp.h>

#include <libiberty/demangle.h>
#undef ARRAY_SIZE /* libiberty has its own. */

#include "base/clock.h"
#include "base/text.h"
#include "event/stack.h"
#include "input/samples.h"

/* Texts that we make get iids apart from the collector's. */
#define MADE_IID(iid) ((iid) | UINT64_C(1) << 63)

enum {
	COUNTER_CPU_CLOCK = 1,
	COUNTER_TASK_CLOCK = 3,
	COUNTER_CYCLES = 10
};

enum {
	UNWIND_ERROR_NONE = 1,
	UNWIND_ERROR_MEMORY = 2,
	UNWIND_ERROR_DEPTH = 6
};

struct demangling {
	char text[SAMPLE_NAME_LIMIT + 1];
	size_t size;
	jmp_buf is_full;
};

struct sampler {
	uint64_t ns; /* What each sample stands for; 0 if that is not CPU time. */
	uint32_t clock;
};

/* The collector's own count is cumulative for a CPU, and so includes tasks that were not sampled. */
static uint64_t weight_of(const Pb__Timebase *timebase)
{
	bool counts_time = timebase->counter == COUNTER_CPU_CLOCK || timebase->counter == COUNTER_TASK_CLOCK;

	if (timebase->frequency && (counts_time || timebase->counter == COUNTER_CYCLES))
		return NS_PER_S / timebase->frequency;
	return counts_time && timebase->period < LATEST_TIME ? timebase->period : 0;
}

static void take_defaults(struct translator *translator, const Pb__TracePacket *packet)
{
	Pb__PacketDefaults *in = pb__packet_defaults__unpack(NULL, packet->trace_packet_defaults.len,
							     packet->trace_packet_defaults.data);
	const Pb__Timebase *timebase =
		in && in->perf_sample_defaults ? in->perf_sample_defaults->timebase : NULL;
	struct sampler *sampler =
		timebase ? translate_entry(translator, &translator->samplers,
					   packet->trusted_packet_sequence_id, sizeof(*sampler))
			 : NULL;

	if (sampler) {
		*sampler = (struct sampler){ weight_of(timebase), in->timestamp_clock_id };
		translator->info.machine.features |= sampler->ns ? FEATURE_CPU_STACKS : 0;
	}
	pb__packet_defaults__free_unpacked(in, NULL);
}

/* A short name can stand for an endless one. This demangler allocates nothing, so it can be left at once. */
static void add_demangled(const char *text, size_t size, void *context)
{
	struct demangling *out = context;
	size_t kept = MIN(size, sizeof(out->text) - out->size);

	memcpy(out->text + out->size, text, kept);
	out->size += kept;
	if (out->size == sizeof(out->text))
		longjmp(out->is_full, 1);
}

static bool demangle(const char *name, struct demangling *out)
{
	out->size = 0;
	if (setjmp(out->is_full))
		return true;
	return cplus_demangle_v3_callback(name, DMGL_ANSI, add_demangled, out);
}

static void define_name(struct translator *translator, struct sample_tables *tables, Pb__InternedString name)
{
	char mangled[SAMPLE_NAME_LIMIT] = "";
	struct demangling plain;

	if (name.str.len && name.str.len < sizeof(mangled))
		memcpy(mangled, name.str.data, name.str.len);
	if (text_starts_with(mangled, "_Z") && demangle(mangled, &plain))
		name.str = (ProtobufCBinaryData){ plain.size, (uint8_t *)plain.text };
	samples_define(translator, tables,
		       &(Pb__InternedData){ .n_function_names = 1,
					    .function_names = &(Pb__InternedString *){ &name } });
}

/* The collector gives a path name by name. Those wait among the sources, which are kept as they are. */
static void define_mapping(struct translator *translator, struct sample_tables *tables, Pb__Mapping mapping)
{
	char path[PATH_MAX] = "";

	for (size_t i = 0, size = 0; i < mapping.n_path_string_ids && size + 1 < sizeof(path); i++) {
		const char *name = map_get(&tables->sources, MADE_IID(mapping.path_string_ids[i]));

		text_append(path + size, sizeof(path) - size, "%s%s", i ? "/" : "", name ? name : "");
		size += strlen(path + size);
	}

	Pb__InternedString whole = { .iid = mapping.iid, .str = text_bytes(path + (*path == '/')) };

	mapping.n_path_string_ids = 1;
	mapping.path_string_ids = &whole.iid;
	samples_define(translator, tables,
		       &(Pb__InternedData){ .n_mapping_paths = 1,
					    .mapping_paths = &(Pb__InternedString *){ &whole },
					    .n_mappings = 1,
					    .mappings = &(Pb__Mapping *){ &mapping } });
}

/* Its address is that of a call, and would make as many functions as one has calls. */
static void define_frame(struct translator *translator, struct sample_tables *tables, Pb__Frame frame)
{
	const char *name = map_get(&tables->names, frame.function_name_id);
	const char *path = map_get(&tables->paths, frame.mapping_id);
	Pb__InternedString made = { .iid = MADE_IID(frame.iid) };
	char text[128];

	if (name && *name) {
		frame.rel_pc = 0;
	} else {
		snprintf(text, sizeof(text), "%.64s+0x%" PRIx64, path ? basename(path) : "", frame.rel_pc);
		made.str = text_bytes(path && *path && strcmp(path, KERNEL_FILE) != 0 ? text : "[unknown]");
		frame.function_name_id = made.iid;
		define_name(translator, tables, made);
	}
	samples_define(translator, tables,
		       &(Pb__InternedData){ .n_frames = 1, .frames = &(Pb__Frame *){ &frame } });
}

static void define_all(struct translator *translator, struct sample_tables *tables,
		       const Pb__InternedData *in)
{
	Pb__InternedData unchanged = *in;

	unchanged.n_function_names = unchanged.n_mapping_paths = unchanged.n_mappings = unchanged.n_frames =
		0;
	samples_define(translator, tables, &unchanged);
	for (size_t i = 0; i < in->n_function_names; i++)
		define_name(translator, tables, *in->function_names[i]);
	for (size_t i = 0; i < in->n_mapping_paths; i++) {
		Pb__InternedString name = { .iid = MADE_IID(in->mapping_paths[i]->iid),
					    .str = in->mapping_paths[i]->str };

		samples_define(translator, tables,
			       &(Pb__InternedData){ .n_source_paths = 1,
						    .source_paths = &(Pb__InternedString *){ &name } });
	}
	for (size_t i = 0; i < in->n_mappings; i++)
		define_mapping(translator, tables, *in->mappings[i]);
	for (size_t i = 0; i < in->n_frames; i++)
		define_frame(translator, tables, *in->frames[i]);
}

/* Returns 0 if the sample's clock cannot be related to the trace's. */
static uint64_t time_of(struct translator *translator, const struct sampler *sampler,
			const Pb__TracePacket *packet)
{
	const struct ftrace_clock *clocks = &translator->clock;
	uint32_t clock = packet->has_timestamp_clock_id ? packet->timestamp_clock_id : sampler->clock;
	uint64_t time = packet->timestamp;

	if (clock == CLOCK_ID_MONOTONIC_RAW && clocks->has_raw_offset)
		time += clocks->raw_offset;
	else if (clock == CLOCK_ID_MONOTONIC)
		time += clocks->monotonic_offset;
	else if (clock && clock != CLOCK_ID_BOOTTIME)
		return 0;
	if (!packet->timestamp || translator->info.machine.features & FEATURE_UNALIGNED_CLOCK)
		return 0;
	return translate_time(translator, time);
}

static enum stack_ending ending_of(uint32_t error)
{
	if (error <= UNWIND_ERROR_NONE)
		return ENDING_WHOLE;
	return error == UNWIND_ERROR_MEMORY  ? ENDING_NO_MEMORY
	       : error == UNWIND_ERROR_DEPTH ? ENDING_TOO_DEEP
					     : ENDING_NO_TABLE;
}

static void take_sample(struct translator *translator, struct sample_tables *tables,
			const struct sampler *sampler, const Pb__TracePacket *packet)
{
	const Pb__PerfSample *in = packet->perf_sample;
	uint64_t time = sampler->ns ? time_of(translator, sampler, packet) : 0;

	if (!time || (!in->has_callstack_iid && !in->kernel_records_lost)) {
		translator->left_out[LEFT_OUT_UNREAD_SAMPLES] += in->has_pid != 0;
		return;
	}
	if (!in->kernel_records_lost) {
		translator->first_sample =
			translator->first_sample ? MIN(translator->first_sample, time) : time;
		translator->last_sample = MAX(translator->last_sample, time + 1);
	}
	if (tables)
		samples_push(translator, tables,
			     &(Pb__PerfSample){ .cpu = in->cpu,
						.pid = in->pid,
						.tid = in->tid,
						.callstack_iid = in->callstack_iid,
						.timebase_count = sampler->ns,
						.ending = ending_of(in->unwind_error),
						.kernel_records_lost = in->kernel_records_lost },
			     time);
}

void translate_collector_samples(struct translator *translator, const Pb__TracePacket *packet)
{
	if (packet->has_trace_packet_defaults)
		take_defaults(translator, packet);

	const struct sampler *sampler = map_get(&translator->samplers, packet->trusted_packet_sequence_id);
	struct sample_tables *tables = sampler && sampler->ns && !translator->skip_stacks
					       ? samples_tables_of(translator, packet)
					       : NULL;

	if (tables && packet->interned_data)
		define_all(translator, tables, packet->interned_data);
	if (packet->perf_sample && !sampler)
		translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
	else if (packet->perf_sample)
		take_sample(translator, tables, sampler, packet);
}
