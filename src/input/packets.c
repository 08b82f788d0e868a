/* Translates a packet, or hands it to the file that knows its kind. */
#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "input/translator.h"

enum {
	CMDLINE_LIMIT = 2048
};

static void translate_process(struct translator *translator, uint64_t time, const Pb__Process *process)
{
	struct event event = { .time = time, .kind = EVENT_DESCRIBE, .tid = process->pid };
	struct task_info info = {
		.actor = TID_UNKNOWN,
		.policy = POLICY_UNKNOWN,
		.pid = process->pid,
		.ppid = process->ppid,
		.uid = (uint32_t)process->uid,
		.has_uid = process->has_uid,
		.is_kthread = process->is_kthread,
	};
	uint8_t cmdline[CMDLINE_LIMIT];
	size_t size = 0, whole = 0;

	for (size_t i = 0; i < process->n_cmdline && !process->cmdline_is_name; i++) {
		event.kind = EVENT_CMDLINE;
		if (translator->skip_cmdlines)
			break;
		whole += process->cmdline[i].len + 1;
		if (size == sizeof(cmdline))
			break;

		size_t length = MIN(process->cmdline[i].len, sizeof(cmdline) - size - 1);

		if (length)
			memcpy(cmdline + size, process->cmdline[i].data, length);
		size += length;
		cmdline[size++] = '\0';
	}
	translate_cut(translator, whole, sizeof(cmdline));
	translate_push_task(translator, LANE_TREES, event, info, (ProtobufCBinaryData){ size, cmdline });
}

static void translate_thread(struct translator *translator, uint64_t time, const Pb__Thread *thread)
{
	struct task_info info = {
		.actor = TID_UNKNOWN,
		.pid = thread->tgid,
		.comm = comm_from(thread->name.data, thread->name.len),
		.has_comm = thread->has_name,
		.policy = (int16_t)(thread->has_policy ? thread->policy : POLICY_UNKNOWN),
		.prio = (int16_t)thread->prio,
		.has_prio = thread->has_prio,
		.affinity = thread->has_affinity ? translate_string(translator, thread->affinity) : 0,
		.cgroup = thread->has_cgroup ? translate_string(translator, thread->cgroup) : 0,
		.ids.local = thread->local_tid,
	};

	translator->left_out[LEFT_OUT_UNKNOWN_FIELDS] += thread->n_nstid > NAMESPACE_DEPTH;
	for (size_t i = 0; i < MIN(thread->n_nstid, NAMESPACE_DEPTH); i++)
		info.ids.nested[i] = thread->nstid[i];
	translate_push_task(translator, LANE_TREES,
			    (struct event){ .time = time, .kind = EVENT_DESCRIBE, .tid = thread->tid }, info,
			    (ProtobufCBinaryData){ 0 });
}

static void copy_text(char out[MACHINE_TEXT_SIZE], ProtobufCBinaryData text)
{
	if (text.len)
		snprintf(out, MACHINE_TEXT_SIZE, "%.*s", (int)text.len, (const char *)text.data);
}

static void note_system(struct machine_info *machine, const Pb__SystemInfo *info)
{
	if (info->utsname) {
		copy_text(machine->release, info->utsname->release);
		copy_text(machine->version, info->utsname->version);
		copy_text(machine->architecture, info->utsname->machine);
	}
	copy_text(machine->name, info->machine_name);
	copy_text(machine->boot_id, info->boot_id);
	machine->cpus = MIN(info->num_cpus, TRACE_MAX_CPUS);
	machine->page_size = info->page_size;
	machine->timezone_minutes = info->timezone_off_mins;
}

static void note_clocks(struct translator *translator, const Pb__ClockSnapshot *snapshot)
{
	struct machine_info *machine = &translator->info.machine;
	uint64_t readings[CLOCK_ID_BOOTTIME + 1] = { 0 };

	for (size_t i = 0; i < snapshot->n_clocks; i++)
		if (snapshot->clocks[i]->clock_id < ARRAY_SIZE(readings))
			readings[snapshot->clocks[i]->clock_id] = snapshot->clocks[i]->timestamp;
	if (readings[CLOCK_ID_BOOTTIME] && readings[CLOCK_ID_MONOTONIC_RAW]) {
		translator->clock.raw_offset = readings[CLOCK_ID_BOOTTIME] - readings[CLOCK_ID_MONOTONIC_RAW];
		translator->clock.has_raw_offset = true;
	}
	if (readings[CLOCK_ID_BOOTTIME] && readings[CLOCK_ID_MONOTONIC])
		translator->clock.monotonic_offset =
			readings[CLOCK_ID_BOOTTIME] - readings[CLOCK_ID_MONOTONIC];
	if (machine->realtime || !readings[CLOCK_ID_BOOTTIME] || machine->features & FEATURE_UNALIGNED_CLOCK)
		return;
	machine->boottime = translate_time(translator, readings[CLOCK_ID_BOOTTIME]);
	machine->monotonic = readings[CLOCK_ID_MONOTONIC];
	machine->realtime = MIN(readings[CLOCK_ID_REALTIME], LATEST_TIME);
}

static void note_progress(struct translator *translator, const Pb__Progress *progress)
{
	struct trace_info *info = &translator->info;
	uint64_t chunk_start = translator->complete_until;

	if (progress->has_format_version) {
		if (info->format_version)
			translator->damage =
				"a second trace joined on ('schedscope export A B -o OUT' merges traces)";
		info->format_version = progress->format_version;
		info->machine.features = progress->features;
		info->machine.recorder_pid = progress->recorder_pid;
		info->start = translate_time(translator, progress->start);
	}
	if (progress->has_complete_until)
		translator->complete_until = translate_time(translator, progress->complete_until);
	for (size_t i = 0; i < progress->n_left_out; i++) {
		const Pb__LeftOut *entry = progress->left_out[i];

		translate_push_left_out(translator, chunk_start, translator->complete_until,
					left_out_find(entry->key.data, entry->key.len), entry->count);
	}
	translate_flush_left_out(translator);
	if (progress->has_end) {
		translator->complete_until = translate_time(translator, progress->end);
		translator->closed = true;
	}
}

static void translate_counters(struct translator *translator, uint64_t time, uint32_t field,
			       ProtobufCBinaryData payload)
{
	if (translator->skip_tracepoints || !payload.len)
		return;
	/* Releasing these counters would move the model past scheduler events that are still to come. */
	if (!translator->info.format_version && time > translator->latest &&
	    translator->early_counter_bytes + payload.len > translate_held_limit(translator) / 2) {
		translator->left_out[LEFT_OUT_EARLY_COUNTERS]++;
		return;
	}
	translator->early_counter_bytes += payload.len + sizeof(struct event);

	struct counters *counters = counters_new(field, payload.len);

	if (!counters) {
		translator->model->out_of_memory = true;
		return;
	}
	memcpy(counters->bytes, payload.data, payload.len);
	translate_push(translator, LANE_TREES,
		       &(struct event){ .time = time, .kind = EVENT_COUNTERS, .counters = counters });
	translator->info.counter_readings++;
}

/* An id never changes its name, so that needs no time. */
static void translate_alias(struct translator *translator, const Pb__CgroupAlias *in)
{
	char id[ALIAS_ID_SIZE] = "", name[ALIAS_NAME_SIZE] = "";

	if (!in->id.len || !in->name.len)
		return;
	memcpy(id, in->id.data, translate_cut(translator, in->id.len, sizeof(id) - 1));
	memcpy(name, in->name.data, translate_cut(translator, in->name.len, sizeof(name) - 1));
	translator->left_out[LEFT_OUT_POD_NAMES] +=
		!cgroup_aliases_add(&translator->model->aliases, id, name);
}

static void translate_mark(struct translator *translator, uint64_t time, const Pb__Trigger *in)
{
	struct mark *mark = calloc(1, sizeof(*mark));

	if (!mark) {
		translator->model->out_of_memory = true;
		return;
	}
	mark->ns = MIN(in->duration, time);
	mark->start = time - mark->ns;
	mark->tid = in->tid;
	if (in->trigger_name.len)
		memcpy(mark->text, in->trigger_name.data,
		       translate_cut(translator, in->trigger_name.len, sizeof(mark->text) - 1));
	if (translate_charge(translator, sizeof(*mark) * 3 / 2) &&
	    ARRAY_RESERVE(translator->marks, translator->mark_capacity, translator->mark_count + 1))
		translator->marks[translator->mark_count++] = *mark;
	else
		translator->model->out_of_memory = true;
	translate_push(translator, LANE_TREES,
		       &(struct event){ .time = time, .kind = EVENT_MARK, .mark = mark });
}

void translate_packet(struct translator *translator, const Pb__TracePacket *packet)
{
	/* Beside bundles on a clock of their own, only a packet's place in the file says when it was. */
	bool is_aligned = translator->info.format_version ||
			  !(translator->info.machine.features & FEATURE_UNALIGNED_CLOCK);
	uint64_t time = packet->has_timestamp && is_aligned ? translate_time(translator, packet->timestamp)
							    : translator->latest;
	const Pb__ProcessTree *tree = packet->process_tree;
	const Pb__TrackEvent *track_event =
		packet->track_event ? packet->track_event : packet->app_only_event;

	if (translator->info.format_version && packet->trusted_packet_sequence_id >= SEQUENCE_OF_STACKS(0)) {
		if (!translator->skip_stacks)
			translate_sample_packet(translator, packet, time);
		return;
	}
	if (!translator->info.format_version) {
		coverage_note_packet(translator, packet);
		translate_collector_samples(translator, packet);
	}
	if (packet->interned_data)
		translate_symbols(translator, packet->interned_data);
	if (packet->ftrace_events) {
		translate_bundle(translator, packet);
	} else if (track_event && packet->has_app && translator->info.format_version) {
		translate_app_event(translator, time, packet, track_event);
	} else if (tree) {
		for (size_t i = 0; i < tree->n_processes; i++)
			translate_process(translator, time, tree->processes[i]);
		for (size_t i = 0; i < tree->n_threads; i++)
			translate_thread(translator, time, tree->threads[i]);
	} else if (packet->task_state && translator->info.format_version) {
		translate_task_state(translator, time, packet->task_state, 0);
	} else if (packet->unbroken_sleep && translator->info.format_version) {
		translate_task_state(translator, time, packet->unbroken_sleep, EVENT_UNBROKEN);
	} else if (packet->tracepoint_type) {
		translate_tracepoint_type(translator, packet->tracepoint_type);
	} else if (packet->has_sys_stats) {
		translate_counters(translator, time, TRACE_PACKET__SYS_STATS, packet->sys_stats);
	} else if (packet->has_process_stats) {
		translate_counters(translator, time, TRACE_PACKET__PROCESS_STATS, packet->process_stats);
	} else if (packet->trigger) {
		translate_mark(translator, time, packet->trigger);
	} else if (packet->cgroup_alias) {
		translate_alias(translator, packet->cgroup_alias);
	} else if (packet->progress) {
		note_progress(translator, packet->progress);
	} else if (packet->clock_snapshot) {
		note_clocks(translator, packet->clock_snapshot);
	} else if (packet->system_info) {
		note_system(&translator->info.machine, packet->system_info);
	} else {
		/* Our other track events are flows and stalls, which a writer draws anew. */
		translator->left_out[LEFT_OUT_UNKNOWN_RECORDS] +=
			track_event && !translator->info.format_version;
	}
}

void translator_release(struct translator *translator)
{
	sorter_release(&translator->sorter);
	map_release(&translator->symbols, NULL);
	map_release(&translator->sleeps, free);
	map_release(&translator->layouts, free);
	map_release(&translator->samplers, free);
	translate_release_samples(translator);
	coverage_release(&translator->coverage);
	free(translator->marks);
	free(translator->names);
}
