#include "analysis/jvm_pauses.h"

#include "analysis/known_places.h"

void jvm_pauses_note_stack(struct waits *waits, const struct stack *stack, const struct profile_stack *entry)
{
	if (known_place_of(&waits->meanings, &waits->stack_log.profile, entry) != PLACE_COLLECTING)
		return;

	uint64_t time = stack->start + (stack->kind == STACK_CPU ? 0 : stack->ns);

	waits->scope->model->out_of_memory |=
		time && !map_put(&waits->collections, (uint32_t)stack->pid, (void *)(uintptr_t)time);
}

bool jvm_pauses_may_be_one(struct waits *waits, const struct sleep *sleep)
{
	enum place place = known_place_of(&waits->meanings, &waits->stack_log.profile, sleep->stack);

	return place == PLACE_SAFEPOINT || place == PLACE_MAY_COLLECT;
}

void jvm_pauses_classify(struct waits *waits, const struct wait_thread *thread, const struct sleep *sleep,
			 struct account_key *key)
{
	enum place place = known_place_of(&waits->meanings, &waits->stack_log.profile, sleep->stack);

	if (!sleep->stack || key->cause == CAUSE_IO || key->cause == CAUSE_PAGE_FAULT ||
	    key->cause == CAUSE_MEMORY || key->cause == CAUSE_STOPPED)
		return;
	/* The VM thread waits for its workers. The pause counts against the threads that it holds up. */
	if (place == PLACE_COLLECTING && key->cause == CAUSE_CONDITION)
		key->verdict = VERDICT_IDLE;
	if (!jvm_pauses_may_be_one(waits, sleep))
		return;

	bool has_collected = (uintptr_t)map_get(&waits->collections, (uint32_t)thread->pid) > sleep->start;

	if (has_collected || place == PLACE_SAFEPOINT)
		*key = (struct account_key){
			.kind = key->kind,
			.object = accounts_intern(&waits->accounts, has_collected ? "a garbage collection"
										  : "a safepoint of the JVM"),
			.flags = key->flags & ACCOUNT_IN_SECTION,
			.cause = CAUSE_CONDITION,
			.verdict = VERDICT_NEVER_IDLE,
		};
}
