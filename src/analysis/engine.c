#include "analysis/engine.h"

#include "base/text.h"

enum {
	EXITED_KEPT = 16384,
	EXITED_KEPT_LIVE = 512 /* A live engine explains each wait as it ends, so it needs only the latest. */
};

void engine_reclassify(struct waits *waits, struct wait_thread *thread)
{
	struct identity who = identity_of(thread->row.task);
	struct thread_kind *old = thread->kind;

	/* Most threads are named soon after their birth, and should not count under their parent's name. */
	if (old)
		old->threads--;
	thread->comm = who.comm;
	thread->cgroup = who.cgroup;
	thread->aliases = engine_aliases(waits);
	thread->pid = who.pid;
	thread->is_in_scope = scope_includes(waits->scope, &who);
	if (thread->is_in_scope && scope_is_filtered(waits->scope))
		accounts_favour(&waits->accounts, who.pid);
	thread->kind = accounts_enter_thread(&waits->accounts, &who);
	if (thread->kind != old)
		thread->occupying = 0;
	thread->is_chosen =
		thread->is_in_scope && (scope_is_filtered(waits->scope) || waits->options.section ||
					!text_starts_with(who.comm.text, "schedscope"));
}

static uint64_t task_key_of(int32_t tid, uint16_t generation)
{
	return (uint64_t)generation << 32 | (uint32_t)tid;
}

struct wait_thread *engine_thread_of_slice(struct waits *waits, const struct sched_slice *slice)
{
	struct task *task = model_find_task(waits->scope->model, slice->tid);

	if (task && task_generation(task) == slice->generation)
		return engine_thread(waits, task);
	return map_get(&waits->exited_by_task, task_key_of(slice->tid, slice->generation));
}

/* A live capture keeps of the threads that have long gone only the few that were delayed most. */
static void forget_exited(struct waits *waits, struct wait_thread *thread)
{
	uint64_t key = task_key_of(thread->row.who.tid, thread->row.who.generation);

	if (map_get(&waits->exited_by_task, key) == thread)
		map_remove(&waits->exited_by_task, key);
	if (!waits->options.live && !waits->options.forgets_threads)
		return;
	for (size_t i = 0; i < MOST_DELAYED_EXITED && thread; i++) {
		struct wait_thread *kept = waits->most_delayed_exited[i];

		if (!kept || thread->long_wait_ns > kept->long_wait_ns) {
			waits->most_delayed_exited[i] = thread;
			thread = kept;
		}
	}
	if (thread)
		thread_table_remove(&waits->threads, &thread->row);
}

void engine_retire(struct waits *waits, struct task *task)
{
	struct model *model = waits->scope->model;
	struct wait_thread *thread = engine_thread(waits, task);

	thread_table_retire(&waits->threads, task);
	if (!thread ||
	    !RING_RESERVE(&waits->exited, (waits->options.live ? EXITED_KEPT_LIVE : EXITED_KEPT))) {
		model->out_of_memory = true;
		return;
	}

	struct wait_thread **place = RING_PUSH(&waits->exited);

	if (*place)
		forget_exited(waits, *place);
	*place = thread;
	model->out_of_memory |=
		!map_put(&waits->exited_by_task, task_key_of(task->tid, task_generation(task)), thread);
}

/* Returns whether the account has not had a wait of this thread before. */
static bool is_first_of_thread(struct waits *waits, struct wait_thread *thread, uint32_t account)
{
	uint32_t *recent = &thread->recent_accounts[account % RECENT_ACCOUNTS];
	uint64_t key = (uint64_t)thread->row.position << 32 | account;

	if (*recent == account)
		return false;
	*recent = account;
	/* A live capture only needs to tell one thread from several. */
	if (waits->options.live) {
		const struct account *known = account_at(&waits->accounts, account);

		return !known->threads ||
		       (known->threads == 1 && known->worst.who.tid != wait_thread_identity(thread).tid);
	}
	if (map_get(&waits->counted, key))
		return false;
	waits->scope->model->out_of_memory |= !map_put(&waits->counted, key, thread);
	return true;
}

bool engine_bill(struct waits *waits, struct wait_thread *thread, uint32_t id, uint64_t start, uint64_t ns,
		 uint64_t address)
{
	struct account *account = account_at(&waits->accounts, id);

	if (UNLIKELY(waits->options.section))
		slow_calls_note_wait(waits, thread, id, ns);
	account->threads += is_first_of_thread(waits, thread, id);
	account->has_several_addresses |= account->count++ && address != account->worst.address;
	account->ns += ns;
	if (waits->options.on_bill)
		waits->options.on_bill(waits->options.context, id, start, ns);
	if (ns <= account->worst.ns)
		return false;
	account->worst = (struct worst_wait){ MAX(start, waits->scope->window.from), ns, address,
					      wait_thread_identity(thread), 0 };
	return true;
}

struct waker engine_waker(struct waits *waits, struct task *task)
{
	struct wait_thread *thread = task && task->state == STATE_RUNNING ? engine_thread(waits, task) : NULL;

	if (!thread)
		return (struct waker){ 0 };
	return (struct waker){ thread->history.last, task->since,
			       accounts_plain(&waits->accounts, thread->kind, CAUSE_RUNNING),
			       thread->row.position, task->cpu };
}
