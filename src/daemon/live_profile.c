#include "daemon/live_profile.h"

#include <string.h>

#include "base/units.h"

#define PROFILE_SIZE_LIMIT (32 * MIB)

void live_profile_begin(struct live_profile *profile, const struct session *session, enum stack_kind kind)
{
	struct machine_info machine = session_machine(session);
	struct profile_export *export = profile->export = calloc(1, sizeof(*export));

	profile->from = session_watermark(session);
	if (!export)
		return;
	export->kind = kind;
	export->profile.lines = LINES_APART;
	export->wall_start = machine_wall_time(&machine, profile->from);
	memcpy(export->host, machine.name, sizeof(export->host));
}

/* The time of a stack that does not fit still counts, so that the total stays right. */
static bool add_overflow(struct profile *profile, const struct stack *stack, uint64_t ns)
{
	static const struct stack_frame remark = { .name = "[profile is full]", .file = "", .build_id = "" };
	SCOPED(free)
	struct stack *rest = stack_new(&(struct stack){ .kind = stack->kind, .depth = 1 }, &remark);

	return rest && profile_add(profile, rest, remark.name, ns);
}

void live_profile_note(struct live_profile *profile, struct model *model, const struct event *event,
		       const struct task *task)
{
	struct profile_export *export = profile->export;
	const struct stack *stack = event->stack;

	if (!export || stack->kind != export->kind)
		return;

	const struct task *process = task && task->leader ? task->leader : task;
	struct profile_owner owner = { .thread = profile_label(event, task), .pid = stack->pid };
	uint64_t ns = stack->kind == STACK_CPU
			      ? stack->ns
			      : stack_ns_within(stack, (struct window){ profile->from, UINT64_MAX });

	if (!ns)
		return;
	if (task) {
		owner.process = process->comm.text;
		owner.cgroup = string_pool_get(&model->strings, task->traits.cgroup);
	}

	bool is_full = profile_size(&export->profile) > PROFILE_SIZE_LIMIT;
	bool is_added = is_full ? add_overflow(&export->profile, stack, ns)
				: profile_add_owned(&export->profile, stack, owner, ns) != NULL;

	ledger_add(&model->ledger, LEFT_OUT_PROFILE_STACKS, is_full);
	/* A profile with holes would mislead, so it is given up when memory runs out. */
	if (!is_added)
		profile_export_free(MOVE(profile->export));
}

struct profile_export *live_profile_end(struct live_profile *profile, const struct session *session)
{
	struct profile_export *export = MOVE(profile->export);

	if (!export)
		return NULL;
	export->duration = session_watermark(session) - profile->from;
	cgroup_aliases_copy(&export->aliases, &session->model.aliases);
	return export;
}
