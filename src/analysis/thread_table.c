#include "analysis/thread_table.h"

#include <string.h>

#include "base/array.h"

static struct member *append(struct roster *roster)
{
	struct member *member = calloc(1, roster->record_size);

	if (!member || !ARRAY_RESERVE(roster->members, roster->capacity, roster->count + 1)) {
		free(member);
		roster->scope->out_of_memory = true;
		return NULL;
	}
	member->position = (uint32_t)roster->count;
	roster->members[roster->count++] = member;
	return member;
}

void *roster_add(struct roster *roster, struct task *task)
{
	struct member *member = append(roster);

	if (member) {
		member->task = task;
		member->threads = 1;
	}
	task->analysis = member;
	return member;
}

void *roster_retire(struct task *task)
{
	struct member *member = MOVE(task->analysis);

	if (member) {
		member->who = identity_of(task);
		member->task = NULL;
	}
	return member;
}

void roster_remove(struct roster *roster, struct member *member)
{
	struct member *last = roster->members[--roster->count];

	last->position = member->position;
	roster->members[last->position] = last;
	if (roster->release)
		roster->release(member);
	free(member);
}

void roster_finish(struct roster *roster, bool add_inactive_threads)
{
	struct task *task;

	MAP_FOR_EACH(&roster->scope->model->tasks, task) {
		if (add_inactive_threads)
			roster_get(roster, task);
		roster_retire(task);
	}
	for (size_t i = roster->count; i--;)
		if (!scope_includes(roster->scope, &roster->members[i]->who))
			roster_remove(roster, roster->members[i]);
}

static uint64_t group_key(struct scope *scope, enum grouping grouping, const struct identity *who)
{
	if (grouping == BY_COMM)
		return string_pool_intern(&scope->model->strings, who->comm.text, COMM_SIZE);
	/* A thread whose process is unknown stands alone. */
	return grouping == BY_CGROUP ? who->cgroup : (uint32_t)(who->pid ? who->pid : who->tid);
}

void roster_group(const struct roster *threads, enum grouping grouping,
		  bool (*merge)(void *sum, const void *part), struct roster *groups)
{
	struct map by_key = { 0 };

	*groups = (struct roster){ threads->scope, threads->record_size, threads->release, NULL, 0, 0 };
	for (size_t i = 0; i < threads->count; i++) {
		const struct member *thread = threads->members[i];
		uint64_t key = group_key(threads->scope, grouping, &thread->who);
		struct member *group = map_get(&by_key, key);

		if (!group && (!(group = append(groups)) || !map_put(&by_key, key, group))) {
			threads->scope->out_of_memory = true;
			break;
		}
		if (!group->threads++)
			group->who = thread->who;
		threads->scope->out_of_memory |= !merge(group, thread);
	}
	map_release(&by_key, NULL);
}

struct sort_order {
	uint64_t (*key)(const void *record, size_t which);
	size_t which;
};

static int compare(const void *left, const void *right, void *context)
{
	const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
	const struct sort_order *order = context;
	uint64_t key_a = order->key(a, order->which), key_b = order->key(b, order->which);

	return key_a != key_b ? COMPARE(key_b, key_a) : COMPARE(a->who.tid, b->who.tid);
}

void roster_sort(struct roster *roster, uint64_t (*key)(const void *record, size_t which), size_t which)
{
	if (roster->count)
		qsort_r(roster->members, roster->count, sizeof(struct member *), compare,
			&(struct sort_order){ key, which });
	for (size_t i = 0; i < roster->count; i++)
		roster->members[i]->position = (uint32_t)i;
}

void roster_release(struct roster *roster)
{
	while (roster->count)
		roster_remove(roster, roster->members[roster->count - 1]);
	free(roster->members);
}
