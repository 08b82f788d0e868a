/* Translates ftrace bundles, compact and full, into events. */
#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "event/event_types.h"
#include "input/translator.h"
#include "input/wire.h"

enum {
	FTRACE_CONTEXT_BITS = WAKE_ANY_IRQ | WAKE_TIMER | WAKE_UNKNOWN | WAKE_NETWORK | WAKE_BY_SENDER,
	KNOWN_STATE_BITS = 0x1ff
};

enum {
	FTRACE_CLOCK_BOOT,
	FTRACE_CLOCK_UNKNOWN,
	FTRACE_CLOCK_GLOBAL,
	FTRACE_CLOCK_LOCAL,
	FTRACE_CLOCK_MONOTONIC_RAW
};

/* These fields of FtraceEvent are read as tracepoints too. Their messages are laid out like SchedWaking. */
enum {
	FIELD_SCHED_WAKEUP = 17,
	FIELD_SCHED_WAKEUP_NEW = 114
};

static void note_times(struct translator *translator, uint64_t first, uint64_t last)
{
	struct bundle_extent *extent = &translator->extent;

	if (!extent->first || first < extent->first)
		extent->first = first;
	extent->last = MAX(extent->last, last);
}

static uint16_t cpu_number(int32_t cpu)
{
	return (uint16_t)((uint32_t)cpu % TRACE_MAX_CPUS);
}

/* Returns room for a column's events, with their times filled in; NULL if there is nothing to fill. */
static struct event *begin_column(struct translator *translator, uint32_t cpu, size_t kind,
				  const uint64_t *steps, const uint32_t *names, size_t count,
				  size_t name_count)
{
	struct event *events = count && translate_hold(translator, count * sizeof(*events))
				       ? sorter_reserve(&translator->sorter, translate_lane(cpu, kind), count)
				       : NULL;
	uint64_t time = translator->shift + translator->clock.offset, all_steps = 0;
	uint32_t last_name = 0;

	if (!events)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		events[i] = (struct event){ .time = time += steps[i], .cpu = (uint16_t)cpu };
		all_steps |= steps[i] | time;
		last_name = MAX(last_name, names[i]);
	}
	translate_time(translator, all_steps);
	if (last_name >= name_count)
		translator->damage = "a scheduler event with a name that is not in its table";
	if (translator->damage)
		return NULL;
	note_times(translator, events[0].time, time);
	translator->pushed += count;
	return events;
}

static void translate_switches(struct translator *translator, uint32_t cpu, const Pb__CompactSched *compact)
{
	size_t count = compact->n_switch_timestamp;
	struct event *events = begin_column(translator, cpu, LANE_SWITCHES, compact->switch_timestamp,
					    compact->switch_next_comm_index, count, compact->n_intern_table);

	if (!events)
		return;
	for (size_t i = 0; i < count; i++) {
		events[i].kind = EVENT_SWITCH;
		events[i].tid = compact->switch_next_pid[i];
		events[i].sw.prev_tid = TID_UNKNOWN;
		events[i].sw.prev_state = (uint16_t)(compact->switch_prev_state[i] & KNOWN_STATE_BITS);
		events[i].sw.prio = (int16_t)compact->switch_next_prio[i];
		events[i].sw.name = translator->names[compact->switch_next_comm_index[i]];
		events[i].sw.lock = i < compact->n_switch_prev_lock ? compact->switch_prev_lock[i] : 0;
	}
	sorter_commit(&translator->sorter, translate_lane(cpu, LANE_SWITCHES), events + count);
	translator->extent.has_switches = true;
}

static void translate_wakings(struct translator *translator, uint32_t cpu, const Pb__CompactSched *compact)
{
	size_t count = compact->n_waking_timestamp;
	struct event *events = begin_column(translator, cpu, LANE_WAKINGS, compact->waking_timestamp,
					    compact->waking_comm_index, count, compact->n_intern_table);

	if (!events)
		return;
	for (size_t i = 0; i < count; i++) {
		uint32_t flags =
			i < compact->n_waking_common_flags ? compact->waking_common_flags[i] : WAKE_UNKNOWN;

		events[i].kind = EVENT_WAKING;
		events[i].tid = compact->waking_pid[i];
		events[i].waking.prio = (int16_t)compact->waking_prio[i];
		events[i].waking.target_cpu = cpu_number(compact->waking_target_cpu[i]);
		events[i].waking.context = (uint16_t)(flags & FTRACE_CONTEXT_BITS);
		events[i].waking.name = translator->names[compact->waking_comm_index[i]];
	}
	sorter_commit(&translator->sorter, translate_lane(cpu, LANE_WAKINGS), events + count);
	translator->has_wakings = true;
}

static void translate_compact(struct translator *translator, uint32_t cpu, const Pb__CompactSched *compact)
{
	size_t switches = compact->n_switch_timestamp, wakings = compact->n_waking_timestamp;

	if (compact->n_switch_prev_state != switches || compact->n_switch_next_pid != switches ||
	    compact->n_switch_next_prio != switches || compact->n_switch_next_comm_index != switches ||
	    compact->n_waking_pid != wakings || compact->n_waking_target_cpu != wakings ||
	    compact->n_waking_prio != wakings || compact->n_waking_comm_index != wakings) {
		translator->damage = "scheduler events whose columns differ in length";
		return;
	}
	if (!ARRAY_RESERVE(translator->names, translator->name_capacity, compact->n_intern_table)) {
		translator->model->out_of_memory = true;
		return;
	}
	for (size_t i = 0; i < compact->n_intern_table; i++)
		translator->names[i] = translate_string(translator, compact->intern_table[i]);
	translate_switches(translator, cpu, compact);
	translate_wakings(translator, cpu, compact);
}

static const Pb__GenericField *generic_field(const Pb__GenericEvent *generic, const char *name)
{
	static const Pb__GenericField absent = PB__GENERIC_FIELD__INIT;

	for (size_t i = 0; i < generic->n_field; i++)
		if (bytes_are(generic->field[i]->name, name))
			return generic->field[i];
	return &absent;
}

/* An event with a value that only a later version knows is read as any other tracepoint is. */
static bool is_of_type(const Pb__GenericEvent *generic, const struct event_type *type)
{
	if (!event_type_is_generic(type) || !bytes_are(generic->event_name, type->name))
		return false;
	for (const struct event_field *field = type->fields; field->name; field++)
		if (field->highest && generic_field(generic, field->name)->uint_value > field->highest)
			return false;
	return true;
}

static bool translate_generic(struct translator *translator, const Pb__GenericEvent *generic,
			      struct event *event)
{
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		const struct event_type *type = event_type_of(kind);

		if (!is_of_type(generic, type))
			continue;
		event->kind = (uint8_t)kind;
		for (const struct event_field *field = type->fields; field->name; field++) {
			const Pb__GenericField *in = generic_field(generic, field->name);

			event_field_set(event, field,
					field->kind == EVENT_FIELD_STRING
						? translate_string(translator, in->str_value)
						: in->uint_value);
		}
		if (kind == EVENT_DETOUR)
			event->detour.ns = MIN(event->detour.ns, event->time);
		return true;
	}
	return false;
}

static void take_comm(struct task_info *info, ProtobufCBinaryData comm)
{
	info->comm = comm_from(comm.data, comm.len);
	info->has_comm = true;
}

static void translate_full_switch(struct translator *translator, const Pb__SchedSwitch *in,
				  struct event *event)
{
	/* A thread that was not seen arriving has its name only here. */
	if (in->prev_pid != translator->cpus[event->cpu].current && !in->synthetic) {
		struct task_info info = { .actor = TID_UNKNOWN, .policy = POLICY_UNKNOWN };

		take_comm(&info, in->prev_comm);
		translate_push_task(
			translator, translate_full_lane(translator, event->cpu),
			(struct event){ .time = event->time, .kind = EVENT_DESCRIBE, .tid = in->prev_pid },
			info, (ProtobufCBinaryData){ 0 });
	}
	translator->cpus[event->cpu].current = in->next_pid;
	translator->extent.has_switches = true;
	event->kind = EVENT_SWITCH;
	event->flags = in->synthetic ? EVENT_SYNTHETIC : 0;
	event->tid = in->next_pid;
	event->sw.prev_tid = in->synthetic ? TID_UNKNOWN : in->prev_pid;
	event->sw.prev_state = (uint16_t)(in->prev_state & KNOWN_STATE_BITS);
	event->sw.prio = (int16_t)in->next_prio;
	event->sw.name = translate_string(translator, in->next_comm);
}

static void fill_waking(struct translator *translator, const Pb__SchedWaking *in, uint16_t context,
			struct event *event)
{
	event->kind = EVENT_WAKING;
	event->tid = in->pid;
	event->waking.prio = (int16_t)in->prio;
	event->waking.target_cpu = cpu_number(in->target_cpu);
	event->waking.context = context;
	event->waking.name = translate_string(translator, in->comm);
}

static bool translate_sched_event(struct translator *translator, const Pb__FtraceEvent *in,
				  struct event *event)
{
	if (in->sched_switch) {
		translate_full_switch(translator, in->sched_switch, event);
	} else if (in->sched_waking) {
		translator->has_wakings = true;
		fill_waking(translator, in->sched_waking,
			    (uint16_t)(in->has_common_flags ? in->common_flags & WAKE_ANY_IRQ : WAKE_UNKNOWN),
			    event);
	} else if (in->sched_migrate_task) {
		event->kind = EVENT_MIGRATE;
		event->tid = in->sched_migrate_task->pid;
		event->migrate.prio = (int16_t)in->sched_migrate_task->prio;
		event->migrate.from = cpu_number(in->sched_migrate_task->orig_cpu);
		event->migrate.to = cpu_number(in->sched_migrate_task->dest_cpu);
		translator->info.machine.features |= FEATURE_MIGRATIONS;
	} else if (in->sched_blocked_reason && in->sched_blocked_reason->io_wait) {
		event->kind = EVENT_IO_WAIT;
		event->tid = in->sched_blocked_reason->pid;
	} else {
		return in->generic && translate_generic(translator, in->generic, event);
	}
	return true;
}

static bool translate_task_event(struct translator *translator, const Pb__FtraceEvent *in, struct event event)
{
	struct task_info info = { .actor = (int32_t)in->pid, .policy = POLICY_UNKNOWN };
	ProtobufCBinaryData text = { 0 };

	if (in->task_newtask) {
		translator->has_new_tasks = true;
		event.kind = EVENT_NEW_TASK;
		event.tid = in->task_newtask->pid;
		info.clone_flags = in->task_newtask->clone_flags;
		info.oom_score_adj = (int16_t)in->task_newtask->oom_score_adj;
		take_comm(&info, in->task_newtask->comm);
	} else if (in->task_rename) {
		event.kind = EVENT_RENAME;
		/* Some kernels leave the pid out, when a thread can only be taken to rename itself. */
		event.tid = in->task_rename->has_pid ? in->task_rename->pid : info.actor;
		info.old_comm = comm_from(in->task_rename->oldcomm.data, in->task_rename->oldcomm.len);
		info.oom_score_adj = (int16_t)in->task_rename->oom_score_adj;
		take_comm(&info, in->task_rename->newcomm);
	} else if (in->sched_process_exec) {
		event.kind = EVENT_EXEC;
		event.tid = in->sched_process_exec->pid;
		info.old_tid = in->sched_process_exec->old_pid;
		text = in->sched_process_exec->filename;
	} else if (in->sched_process_exit) {
		event.kind = EVENT_EXIT;
		event.tid = in->sched_process_exit->pid;
	} else if (in->sched_process_free) {
		event.kind = EVENT_FREE;
		event.tid = in->sched_process_free->pid;
		info.actor = TID_UNKNOWN;
	} else {
		return false;
	}
	translate_push_task(translator, translate_full_lane(translator, event.cpu), event, info, text);
	return true;
}

static bool is_our_end(const Pb__FtraceEvent *event)
{
	return event->generic && bytes_are(event->generic->event_name, GENERIC_END);
}

static void push(struct translator *translator, const struct event *event)
{
	translate_push(translator, translate_full_lane(translator, event->cpu), event);
}

/* Returns the flag of a waking that the event can stand in for, or 0. */
static uint8_t stands_in(const struct translator *translator, const Pb__FtraceEvent *in)
{
	const ProtobufCMessageUnknownField *field = in->base.unknown_fields;

	if (translator->info.format_version || !in->base.n_unknown_fields ||
	    field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
		return 0;
	if (field->tag == FIELD_SCHED_WAKEUP)
		return translator->has_wakings ? 0 : WAKING_FROM_WAKEUP;
	return field->tag == FIELD_SCHED_WAKEUP_NEW ? WAKING_FROM_WAKEUP_NEW : 0;
}

/* sched_wakeup can fire on the woken thread's CPU, so its context need not be the waker's. */
void translate_stand_in(struct translator *translator, const Pb__SchedWaking *in, struct event event)
{
	if (event.flags == WAKING_FROM_WAKEUP ? translator->has_wakings : translator->has_new_tasks)
		return;
	fill_waking(translator, in, WAKE_UNKNOWN, &event);
	translator->has_wakeups |= event.flags == WAKING_FROM_WAKEUP;
	push(translator, &event);
}

static void translate_wakeup(struct translator *translator, const ProtobufCMessageUnknownField *field,
			     struct event event)
{
	size_t position = 0;
	uint64_t size;

	wire_read_varint(field->data, field->len, &position, &size);

	Pb__SchedWaking *in = pb__sched_waking__unpack(NULL, field->len - position, field->data + position);

	if (!in) {
		translator->damage = "a tracepoint that does not decode";
		return;
	}
	translate_stand_in(translator, in, event);
	pb__sched_waking__free_unpacked(in, NULL);
}

void translate_ftrace_event(struct translator *translator, const Pb__FtraceEvent *in, struct event event)
{
	/* Our writer derives this event from an off-CPU stack, and will do so again. */
	if (in->sched_blocked_reason && in->sched_blocked_reason->from_stack)
		return;
	if (in->sched_blocked_reason && translate_sleep_facts(translator, in->sched_blocked_reason, event))
		return;
	if (translate_sched_event(translator, in, &event)) {
		push(translator, &event);
		return;
	}

	uint8_t flag = stands_in(translator, in);

	if (flag)
		translate_wakeup(translator, in->base.unknown_fields,
				 (struct event){ .time = event.time, .flags = flag, .cpu = event.cpu });
	/* A reason other than I/O adds nothing to the state that the thread left in. */
	if (translate_task_event(translator, in, event) || is_our_end(in) || in->sched_blocked_reason ||
	    translator->skip_tracepoints)
		return;
	if (translate_tracepoint(translator, in, &event))
		push(translator, &event);
	else
		translator->left_out[LEFT_OUT_UNKNOWN_RECORDS]++;
}

static void settle_clock(struct translator *translator, const Pb__FtraceEventBundle *bundle)
{
	struct ftrace_clock *clock = &translator->clock;
	struct machine_info *machine = &translator->info.machine;

	clock->settled = true;
	if (bundle->ftrace_clock == FTRACE_CLOCK_BOOT)
		return;
	if (bundle->ftrace_clock != FTRACE_CLOCK_GLOBAL && bundle->ftrace_clock != FTRACE_CLOCK_MONOTONIC_RAW)
		machine->features |= FEATURE_PER_CPU_CLOCK;
	if (bundle->ftrace_clock == FTRACE_CLOCK_MONOTONIC_RAW && clock->has_raw_offset) {
		clock->offset = clock->raw_offset;
	} else if (bundle->ftrace_timestamp && bundle->boot_timestamp) {
		clock->offset = (uint64_t)bundle->boot_timestamp - (uint64_t)bundle->ftrace_timestamp;
	} else {
		machine->features |= FEATURE_UNALIGNED_CLOCK;
		machine->boottime = machine->monotonic = machine->realtime = 0;
	}
}

void translate_note_extent(struct translator *translator, uint16_t cpu, struct bundle_extent extent)
{
	if (extent.first && (!translator->earliest || extent.first < translator->earliest))
		translator->earliest = extent.first;
	translator->cpus[cpu].latest = MAX(translator->cpus[cpu].latest, extent.last);
	translator->latest = MAX(translator->latest, extent.last);
	translator->newest = MAX(translator->newest, extent.last);
	translator->info.has_switches |= extent.has_switches;
}

void translate_take_stock(struct translator *translator)
{
	uint32_t *features = &translator->info.machine.features;

	*features &= ~(uint32_t)(FEATURE_NO_WAKEUPS | FEATURE_LATE_WAKEUPS);
	if (!translator->has_wakings)
		*features |= translator->has_wakeups ? FEATURE_LATE_WAKEUPS : FEATURE_NO_WAKEUPS;
	if (translator->latest)
		translate_flush_left_out(translator);
}

void translate_bundle(struct translator *translator, const Pb__TracePacket *packet)
{
	const Pb__FtraceEventBundle *bundle = packet->ftrace_events;

	if (bundle->cpu >= TRACE_MAX_CPUS) {
		translator->damage = "a CPU number above the limit of 1023";
		return;
	}

	uint16_t cpu = (uint16_t)bundle->cpu;

	if (!translator->clock.settled &&
	    (bundle->n_event || bundle->compact_sched || bundle->has_ftrace_clock))
		settle_clock(translator, bundle);
	translator->extent = (struct bundle_extent){ 0 };
	for (size_t i = 0; i < bundle->n_generic_event_descriptors; i++)
		translate_generic_descriptor(translator, bundle->generic_event_descriptors[i]);
	for (size_t i = 0; i < bundle->n_event && !translator->excess; i++) {
		struct event event = { .time = translate_ftrace_time(translator, bundle->event[i]->timestamp),
				       .cpu = cpu };

		note_times(translator, event.time, event.time);
		translate_ftrace_event(translator, bundle->event[i], event);
	}
	if (bundle->compact_sched)
		translate_compact(translator, cpu, bundle->compact_sched);
	translate_note_extent(translator, cpu, translator->extent);
	/* Our own losses are events, with their time and count, and our features are stated. */
	if (translator->info.format_version)
		return;
	translator->early_counter_bytes = 0;
	coverage_note_bundle(translator, packet, translator->extent);
	translate_take_stock(translator);
}
