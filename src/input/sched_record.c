#include "input/sched_record.h"

#define WAKEUP_FIELDS                                                                                        \
	{                                                                                                    \
		[SLOT_NAME] = "comm", [SLOT_PID] = "pid", [SLOT_PRIO] = "prio", [SLOT_FLAGS] = "success",    \
		[SLOT_TO_CPU] = "target_cpu"                                                                 \
	}

/* Bits of prev_state before Linux 4.14. */
enum {
	OLD_PARKED = 0x200,
	OLD_NO_LOAD = 0x400
};

const struct sched_layout sched_layouts[SCHED_KIND_COUNT] = {
	[SCHED_KIND_SWITCH] = { "sched_switch",
				{ [SLOT_OLD_NAME] = "prev_comm",
				  [SLOT_OLD_PID] = "prev_pid",
				  [SLOT_OLD_PRIO] = "prev_prio",
				  [SLOT_STATE] = "prev_state",
				  [SLOT_NAME] = "next_comm",
				  [SLOT_PID] = "next_pid",
				  [SLOT_PRIO] = "next_prio" } },
	[SCHED_KIND_WAKING] = { "sched_waking", WAKEUP_FIELDS },
	[SCHED_KIND_WAKEUP] = { "sched_wakeup", WAKEUP_FIELDS },
	[SCHED_KIND_WAKEUP_NEW] = { "sched_wakeup_new", WAKEUP_FIELDS },
	[SCHED_KIND_MIGRATE] = { "sched_migrate_task",
				 { [SLOT_PID] = "pid",
				   [SLOT_PRIO] = "prio",
				   [SLOT_FROM_CPU] = "orig_cpu",
				   [SLOT_TO_CPU] = "dest_cpu" } },
	[SCHED_KIND_NEW_TASK] = { "task_newtask",
				  { [SLOT_PID] = "pid",
				    [SLOT_NAME] = "comm",
				    [SLOT_FLAGS] = "clone_flags",
				    [SLOT_OOM_SCORE] = "oom_score_adj" } },
	[SCHED_KIND_RENAME] = { "task_rename",
				{ [SLOT_PID] = "pid",
				  [SLOT_OLD_NAME] = "oldcomm",
				  [SLOT_NAME] = "newcomm",
				  [SLOT_OOM_SCORE] = "oom_score_adj" } },
	[SCHED_KIND_EXEC] = { "sched_process_exec",
			      { [SLOT_NAME] = "filename", [SLOT_PID] = "pid", [SLOT_OLD_PID] = "old_pid" } },
	[SCHED_KIND_EXIT] = { "sched_process_exit", { [SLOT_PID] = "pid" } },
	[SCHED_KIND_FREE] = { "sched_process_free", { [SLOT_PID] = "pid" } },
	[SCHED_KIND_BLOCKED_REASON] = { "sched_blocked_reason",
					{ [SLOT_PID] = "pid", [SLOT_FLAGS] = "io_wait" } },
	[SCHED_KIND_IO_WAIT] = { "sched_stat_iowait", { [SLOT_PID] = "pid" } },
};

enum sched_kind sched_kind_named(const char *name, size_t size)
{
	for (enum sched_kind kind = SCHED_KIND_NONE + 1; kind < SCHED_KIND_COUNT; kind++)
		if (bytes_are((ProtobufCBinaryData){ size, (uint8_t *)name }, sched_layouts[kind].name))
			return kind;
	return SCHED_KIND_NONE;
}

/* libtraceevent's plugin has the letters of Linux 3.0, and so shows an idle thread as W. */
uint16_t sched_state_of_letters(const char *letters, size_t size)
{
	static const struct {
		char letter;
		uint16_t state;
	} by_rank[] = {
		{ 'S', SWITCH_SLEEPING }, { 'N', SWITCH_IDLE },	   { 'D', SWITCH_BLOCKED },
		{ 'I', SWITCH_IDLE },	  { 'T', SWITCH_STOPPED }, { 't', SWITCH_TRACED },
		{ 'Z', SWITCH_ZOMBIE },	  { 'X', SWITCH_DEAD },	   { 'x', SWITCH_DEAD },
		{ 'P', SWITCH_PARKED },	  { 'W', SWITCH_IDLE },	   { '+', SWITCH_PREEMPTED },
	};

	/* Old kernels show a thread that was preempted on its way to sleep as "S+". It stays on its queue. */
	if (size && letters[size - 1] == '+')
		return SWITCH_PREEMPTED;
	for (size_t i = 0; i < ARRAY_SIZE(by_rank); i++)
		if (memchr(letters, by_rank[i].letter, size))
			return by_rank[i].state;
	return SWITCH_RUNNABLE;
}

uint16_t sched_state_of_number(uint64_t state)
{
	if (state & SWITCH_BLOCKED)
		return state & OLD_NO_LOAD ? SWITCH_IDLE : SWITCH_BLOCKED;
	if (state == OLD_PARKED)
		return SWITCH_PARKED;
	if (!(state & (SWITCH_PREEMPTED - 1)))
		return state ? SWITCH_PREEMPTED : SWITCH_RUNNABLE;
	/* The bit that now means parked used to mean dead, and a thread that is woken comes back either way.
	 */
	return state & SWITCH_PARKED ? SWITCH_DEAD : (uint16_t)(state & -state);
}

static int32_t number(const struct sched_record *record, enum sched_slot slot)
{
	return (int32_t)record->numbers[slot];
}

static void note_target(struct import *import, const struct sched_record *record, uint64_t time)
{
	struct imported_cpu *cpu = &import->cpus[(uint32_t)number(record, SLOT_TO_CPU) % TRACE_MAX_CPUS];

	cpu->targeted = cpu->targeted ? cpu->targeted : time;
}

/* A thread that has made itself real-time shows that only as it leaves its CPU. */
static void note_priorities(struct import *import, const struct sched_record *record, struct event event)
{
	struct translator *translator = import->translator;
	int32_t tid = number(record, SLOT_OLD_PID), prio = number(record, SLOT_OLD_PRIO);
	bool is_news = tid == translator->cpus[event.cpu].current ? prio != import->cpus[event.cpu].prio
								  : prio != PRIO_DEFAULT;

	import->cpus[event.cpu].prio = number(record, SLOT_PRIO);
	if (!tid || !is_news)
		return;
	event.kind = EVENT_DESCRIBE;
	event.tid = tid;
	translate_push_task(translator, translate_full_lane(translator, event.cpu), event,
			    (struct task_info){ .actor = TID_UNKNOWN,
						.policy = POLICY_UNKNOWN,
						.prio = (int16_t)prio,
						.has_prio = true },
			    (ProtobufCBinaryData){ 0 });
}

static void import_wakeup(struct import *import, const struct sched_record *record, Pb__FtraceEvent in,
			  struct event event)
{
	Pb__SchedWaking waking = { .comm = record->name,
				   .pid = number(record, SLOT_PID),
				   .prio = number(record, SLOT_PRIO),
				   .target_cpu = number(record, SLOT_TO_CPU) };

	/* Old kernels also report attempts on threads that were awake. */
	if (record->present & 1 << SLOT_FLAGS && !number(record, SLOT_FLAGS))
		return;
	if (record->kind == SCHED_KIND_WAKING) {
		in.sched_waking = &waking;
		translate_ftrace_event(import->translator, &in, event);
		return;
	}
	note_target(import, record, event.time);
	event.flags = record->kind == SCHED_KIND_WAKEUP ? WAKING_FROM_WAKEUP : WAKING_FROM_WAKEUP_NEW;
	translate_stand_in(import->translator, &waking, event);
}

static void import_task_event(struct import *import, const struct sched_record *record, Pb__FtraceEvent in,
			      struct event event)
{
	int32_t pid = number(record, SLOT_PID);
	Pb__TaskNewtask new_task = { .pid = pid,
				     .comm = record->name,
				     .clone_flags = (uint64_t)record->numbers[SLOT_FLAGS],
				     .oom_score_adj = number(record, SLOT_OOM_SCORE) };
	Pb__TaskRename rename = { .has_pid = record->present & 1 << SLOT_PID,
				  .pid = pid,
				  .oldcomm = record->old_name,
				  .newcomm = record->name,
				  .oom_score_adj = number(record, SLOT_OOM_SCORE) };
	Pb__SchedProcessExec exec = { .filename = record->name,
				      .pid = pid,
				      .old_pid = number(record, SLOT_OLD_PID) };
	Pb__SchedProcessExit ending = { .pid = pid };
	Pb__SchedProcessFree freeing = { .pid = pid };

	in.task_newtask = record->kind == SCHED_KIND_NEW_TASK ? &new_task : NULL;
	in.task_rename = record->kind == SCHED_KIND_RENAME ? &rename : NULL;
	in.sched_process_exec = record->kind == SCHED_KIND_EXEC ? &exec : NULL;
	in.sched_process_exit = record->kind == SCHED_KIND_EXIT ? &ending : NULL;
	in.sched_process_free = record->kind == SCHED_KIND_FREE ? &freeing : NULL;
	if (in.task_newtask)
		import_note_birth(import, pid, 0);
	translate_ftrace_event(import->translator, &in, event);
}

/* Each record becomes the message that Perfetto's collector makes of it, so one translation serves all. */
void sched_record_import(struct import *import, const struct sched_record *record, struct event event)
{
	Pb__FtraceEvent in = { .pid = (uint32_t)record->current,
			       .has_common_flags = !(record->context & WAKE_UNKNOWN),
			       .common_flags = record->context };
	Pb__SchedSwitch change;
	Pb__SchedMigrateTask move;
	Pb__SchedBlockedReason reason;

	switch (record->kind) {
	case SCHED_KIND_SWITCH:
		change = (Pb__SchedSwitch){ .prev_comm = record->old_name,
					    .prev_pid = number(record, SLOT_OLD_PID),
					    .prev_state = record->numbers[SLOT_STATE],
					    .next_comm = record->name,
					    .next_pid = number(record, SLOT_PID),
					    .next_prio = number(record, SLOT_PRIO) };
		in.sched_switch = &change;
		import->translator->info.has_switches = true;
		note_priorities(import, record, event);
		break;
	case SCHED_KIND_MIGRATE:
		move = (Pb__SchedMigrateTask){ .pid = number(record, SLOT_PID),
					       .prio = number(record, SLOT_PRIO),
					       .orig_cpu = number(record, SLOT_FROM_CPU),
					       .dest_cpu = number(record, SLOT_TO_CPU) };
		in.sched_migrate_task = &move;
		note_target(import, record, event.time);
		break;
	case SCHED_KIND_BLOCKED_REASON:
	case SCHED_KIND_IO_WAIT:
		reason = (Pb__SchedBlockedReason){ .pid = number(record, SLOT_PID),
						   .io_wait = record->kind == SCHED_KIND_IO_WAIT ||
							      number(record, SLOT_FLAGS) };
		in.sched_blocked_reason = &reason;
		break;
	case SCHED_KIND_WAKING ... SCHED_KIND_WAKEUP_NEW:
		import_wakeup(import, record, in, event);
		return;
	default:
		import_task_event(import, record, in, event);
		return;
	}
	translate_ftrace_event(import->translator, &in, event);
	if (in.sched_switch && import->translator->info.machine.features & FEATURE_NO_SWITCH_INS)
		import_blind_spot(import, event.cpu);
}
