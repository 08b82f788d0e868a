/* Translates our own stack samples into events. Each kind is on a sequence that interns its frames. */
#include "input/samples.h"

#include <limits.h>

#include "base/macros.h"
#include "event/stack.h"

enum {
	BUILD_ID_LIMIT = 64
};

/* A few bytes of a file can stand for megabytes of frames, so a stack waits in the sorter without them. */
struct held_stack {
	const struct sample_tables *tables;
	const uint64_t *iids; /* An entry of their callstacks. */
	struct stack header;
};

static void free_tables(void *pointer)
{
	struct sample_tables *tables = pointer;
	struct map *maps[] = { &tables->names,	  &tables->paths,  &tables->sources,   &tables->build_ids,
			       &tables->mappings, &tables->frames, &tables->callstacks };

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		map_release(maps[i], free);
	free(tables);
}

/* Retired tables count as held, since releasing events is what frees them. */
static void retire_tables(struct translator *translator, uint32_t sequence)
{
	struct sample_tables *tables = map_get(&translator->sample_sequences, sequence);

	if (!tables)
		return;
	map_remove(&translator->sample_sequences, sequence);
	tables->bytes += translate_entry_bytes(sizeof(*tables));
	translate_charge(translator, -(ptrdiff_t)tables->bytes);
	if (!tables->last_use) {
		free_tables(tables);
		return;
	}
	translator->held_bytes += tables->bytes;
	tables->next_retired = translator->retired_tables;
	translator->retired_tables = tables;
}

void translate_forget_tables(struct translator *translator, uint64_t time)
{
	for (struct sample_tables **link = &translator->retired_tables, *tables; (tables = *link);) {
		if (tables->last_use - 1 > time) {
			link = &tables->next_retired;
			continue;
		}
		*link = tables->next_retired;
		translator->held_bytes -= tables->bytes;
		free_tables(tables);
	}
}

void translate_release_samples(struct translator *translator)
{
	translate_forget_tables(translator, UINT64_MAX);
	map_release(&translator->sample_sequences, free_tables);
	late_names_release(&translator->late_names);
}

/* Returns `size` zeroed bytes for the iid; NULL if it is defined already, as the first definition stands. */
static void *define(struct translator *translator, struct sample_tables *tables, struct map *table,
		    uint64_t iid, size_t size)
{
	if (map_get(table, iid))
		return NULL;

	tables->bytes += translate_entry_bytes(size);
	return translate_entry(translator, table, iid, size);
}

static void define_text(struct translator *translator, struct sample_tables *tables, struct map *table,
			const Pb__InternedString *in, const char *prefix, size_t limit)
{
	size_t length = translate_cut(translator, in->str.len, limit), size = strlen(prefix) + length + 1;
	char *text = define(translator, tables, table, in->iid, size);

	if (text)
		snprintf(text, size, "%s%.*s", prefix, (int)length, length ? (const char *)in->str.data : "");
}

static void define_path(struct translator *translator, struct sample_tables *tables, struct map *table,
			Pb__InternedString in)
{
	if (bytes_are(in.str, KERNEL_MAPPING))
		in.str = (ProtobufCBinaryData){ strlen(KERNEL_FILE), (uint8_t *)KERNEL_FILE };
	define_text(translator, tables, table, &in, in.str.len && in.str.data[0] != '[' ? "/" : "", PATH_MAX);
}

static void define_build_id(struct translator *translator, struct sample_tables *tables, struct map *table,
			    const Pb__InternedString *in)
{
	size_t size = translate_cut(translator, in->str.len, BUILD_ID_LIMIT);
	char *hex = define(translator, tables, table, in->iid, 2 * size + 1);

	for (size_t i = 0; hex && i < size; i++)
		sprintf(hex + 2 * i, "%02x", in->str.data[i]);
}

static void define_numbers(struct translator *translator, struct sample_tables *tables, struct map *table,
			   uint64_t iid, const uint64_t *numbers, size_t count)
{
	uint64_t *entry = define(translator, tables, table, iid, (count + 1) * sizeof(*entry));

	if (entry)
		entry[0] = count;
	if (entry && count)
		memcpy(entry + 1, numbers, count * sizeof(*entry));
}

void samples_define(struct translator *translator, struct sample_tables *tables, const Pb__InternedData *in)
{
	for (size_t i = 0; i < in->n_function_names; i++)
		define_text(translator, tables, &tables->names, in->function_names[i], "", SAMPLE_NAME_LIMIT);
	for (size_t i = 0; i < in->n_mapping_paths; i++)
		define_path(translator, tables, &tables->paths, *in->mapping_paths[i]);
	for (size_t i = 0; i < in->n_source_paths; i++)
		define_text(translator, tables, &tables->sources, in->source_paths[i], "", PATH_MAX);
	for (size_t i = 0; i < in->n_build_ids; i++)
		define_build_id(translator, tables, &tables->build_ids, in->build_ids[i]);
	for (size_t i = 0; i < in->n_mappings; i++) {
		const Pb__Mapping *mapping = in->mappings[i];

		define_numbers(translator, tables, &tables->mappings, mapping->iid,
			       (uint64_t[]){ mapping->n_path_string_ids ? mapping->path_string_ids[0] : 0,
					     mapping->build_id },
			       2);
	}
	for (size_t i = 0; i < in->n_frames; i++) {
		const Pb__Frame *frame = in->frames[i];
		const uint64_t numbers[] = { frame->function_name_id,
					     frame->mapping_id,
					     frame->has_function_address ? frame->function_address
									 : frame->rel_pc,
					     frame->source_path_iid,
					     frame->line_number,
					     frame->is_inlined != 0 };

		define_numbers(translator, tables, &tables->frames, frame->iid, numbers, ARRAY_SIZE(numbers));
	}
	for (size_t i = 0; i < in->n_callstacks; i++)
		define_numbers(translator, tables, &tables->callstacks, in->callstacks[i]->iid,
			       in->callstacks[i]->frame_ids,
			       MIN(in->callstacks[i]->n_frame_ids, STACK_DEPTH_LIMIT + 2));
}

static bool find_frame(const struct sample_tables *tables, uint64_t iid, struct stack_frame *out)
{
	const uint64_t *frame = map_get(&tables->frames, iid);
	const uint64_t *mapping = frame ? map_get(&tables->mappings, frame[2]) : NULL;

	if (!mapping)
		return false;
	*out = (struct stack_frame){ .name = map_get(&tables->names, frame[1]),
				     .file = map_get(&tables->paths, mapping[1]),
				     .build_id = mapping[2] ? map_get(&tables->build_ids, mapping[2]) : "",
				     .address = frame[3],
				     .source = frame[4] ? map_get(&tables->sources, frame[4]) : NULL,
				     .line = (uint32_t)frame[5],
				     .is_inlined = frame[6] };
	return out->name && out->file && out->build_id;
}

static struct held_stack *hold_stack(struct translator *translator, const struct sample_tables *tables,
				     const Pb__PerfSample *in, uint64_t time)
{
	const uint64_t *iids = map_get(&tables->callstacks, in->callstack_iid);
	uint64_t roots = in->kind != STACK_CPU; /* The writer adds a root frame to these. */
	struct stack_frame frame;
	struct stack header = {
		.ns = MAX(translate_time(translator, in->timebase_count) - translator->shift, 1),
		.pid = (int32_t)in->pid,
		.wakee = in->wakee,
		.kind = in->kind,
		.ending = in->ending,
		.io_wait = in->io_wait,
		.unfinished = in->unfinished,
		.variable = in->variable_iid ? map_get(&tables->names, in->variable_iid) : NULL,
	};
	bool is_sound = iids && iids[0] > roots && iids[0] - roots <= STACK_DEPTH_LIMIT &&
			in->kind < STACK_KIND_COUNT && in->ending < ENDING_COUNT;

	for (; is_sound && header.depth < iids[0] - roots; header.depth++)
		is_sound = find_frame(tables, iids[iids[0] - header.depth], &frame);
	if (!is_sound) {
		/* Another collector's buffer can have overwritten the definitions. */
		if (translator->info.format_version)
			translator->damage = "a sample whose stack is not defined";
		translator->left_out[LEFT_OUT_UNREAD_SAMPLES]++;
		return NULL;
	}
	header.start = in->kind == STACK_WAKER ? time - MIN(time, header.ns) : time;

	struct held_stack *held = malloc(sizeof(*held));

	translator->model->out_of_memory |= !held;
	if (held)
		*held = (struct held_stack){ tables, iids, header };
	return held;
}

bool translate_expand_stack(struct translator *translator, struct event *event)
{
	SCOPED(free) struct held_stack *held = event->memory;
	struct stack_frame frames[STACK_DEPTH_LIMIT];
	uint64_t taken = held->header.start + (held->header.kind == STACK_WAKER ? held->header.ns : 0);

	for (size_t i = 0; i < held->header.depth; i++)
		if (find_frame(held->tables, held->iids[held->iids[0] - i], &frames[i]))
			late_names_apply(&translator->late_names, &frames[i], taken);
	event->stack = stack_new(&held->header, frames);
	return event->stack;
}

struct sample_tables *samples_tables_of(struct translator *translator, const Pb__TracePacket *packet)
{
	uint32_t sequence = packet->trusted_packet_sequence_id;

	if (packet->sequence_flags & SEQUENCE_STATE_CLEARED)
		retire_tables(translator, sequence);
	return translate_entry(translator, &translator->sample_sequences, sequence,
			       sizeof(struct sample_tables));
}

void samples_push(struct translator *translator, struct sample_tables *tables, const Pb__PerfSample *sample,
		  uint64_t time)
{
	time -= MIN(sample->moved_by, time - translator->shift);

	struct event event = {
		.time = translate_time(translator,
				       time - translator->shift + MIN(sample->known_after, INT64_MAX)),
		.kind = sample->kernel_records_lost ? EVENT_STACK_LOSS : EVENT_STACK,
		.cpu = (uint16_t)((sample->has_cpu ? sample->cpu : sample->event_cpu) % TRACE_MAX_CPUS),
	};

	if (event.kind == EVENT_STACK_LOSS) {
		event.loss.events = sample->kernel_records_lost;
	} else {
		event.tid = (int32_t)sample->tid;
		if (!(event.memory = hold_stack(translator, tables, sample, time)))
			return;
		tables->last_use = MAX(tables->last_use, event.time + 1);
	}
	translate_push(translator, LANE_TREES, &event);
}

void translate_sample_packet(struct translator *translator, const Pb__TracePacket *packet, uint64_t time)
{
	struct sample_tables *tables = samples_tables_of(translator, packet);

	if (tables && packet->interned_data)
		samples_define(translator, tables, packet->interned_data);
	if (tables && packet->perf_sample)
		samples_push(translator, tables, packet->perf_sample, time);
}
