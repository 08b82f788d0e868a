#include "analysis/path_sums.h"

enum {
	NAME_LIMIT = 1 << 12,
	MEMBER_LIMIT = 1 << 16,
	/* A thread is alone if others are active for less than this part of its time. */
	ALONE_DIVISOR = 20
};

static const struct comm other_names = { "[other]" };

static uint64_t key_of(const struct comm *comm)
{
	uint64_t words[2];

	memcpy(words, comm, sizeof(words));
	return map_mix(map_mix(words[0]) ^ words[1]);
}

/* Returns an account that is the same for all threads which wait in that way. */
static uint32_t detail_of(struct accounts *accounts, uint32_t id)
{
	struct account_key key = account_at(accounts, id)->key;

	if (!key.kind && !key.behind)
		return id;
	key.kind = key.verdict = 0;
	key.prio = 0;
	key.behind = accounts_group(accounts, key.behind, &(enum grouping){ BY_COMM });
	return accounts_get(accounts, key);
}

static bool add_total(struct path_sums *sums, struct accounts *accounts, struct comm comm, uint32_t account,
		      uint64_t ns)
{
	uint32_t detail = detail_of(accounts, account), cause = account_at(accounts, detail)->key.cause;
	uint64_t key = key_of(&comm) + cause;
	struct path_total *total = map_get_or_add(&sums->totals_by_cause, key, sizeof(*total));

	if (!total)
		return false;
	key = map_mix(key) + detail;
	accounts_add_to(accounts, &sums->details, key, ns);

	uint64_t detail_ns = (uintptr_t)map_get(&sums->details, key);

	total->comm = comm;
	total->cause = cause;
	total->ns += ns;
	if (detail_ns > total->account_ns) {
		total->account = detail;
		total->account_ns = detail_ns;
	}
	return true;
}

static void rank_member(struct path_sums *sums, const struct path_member *member)
{
	struct path_part *part = map_get(&sums->parts_by_name, key_of(&member->who.comm));

	if (!part && !(part = map_get(&sums->parts_by_name, key_of(&other_names))))
		return;
	part->has_several_processes |= part->threads && part->longest.who.pid != member->who.pid;
	part->threads++;
	if (member->ns > part->longest.ns)
		part->longest = *member;
	if (member->ns > sums->alone.ns && member->others_ns < (double)member->ns / ALONE_DIVISOR)
		sums->alone = *member;
}

/* The path goes back in time, and so leaves the threads of a build behind. Only the latest are kept open. */
static void close_members(struct path_sums *sums)
{
	const struct path_member *member;

	MAP_FOR_EACH(&sums->members, member)
		rank_member(sums, member);
	map_release(&sums->members, free);
}

static bool add_member(struct path_sums *sums, struct path_tracker *tracker, const struct path_step *step,
		       struct path_member part)
{
	enum cause cause = account_at(&tracker->waits.accounts, step->account)->key.cause;
	bool is_active = cause >= CAUSE_RUNNING && cause <= CAUSE_WAKE_FROM_IDLE;

	if (sums->members.count >= MEMBER_LIMIT) {
		close_members(sums);
		sums->counts_are_rough = true;
	}

	struct path_member *member = map_get_or_add(&sums->members, step->who, sizeof(*member));

	if (!member)
		return false;
	member->who = part.who;
	member->first = part.first;
	member->ns += part.ns;
	member->others_ns += path_tracker_load(tracker, LOAD_ACTIVE, part.first, part.first + part.ns) -
			     (is_active ? (double)part.ns : 0);
	return true;
}

void path_sums_add(struct path_sums *sums, struct path_tracker *tracker, const struct path_step *step,
		   uint64_t from, uint64_t to)
{
	struct model *model = tracker->scope->model;
	struct path_thread who = path_log_get(&tracker->log, step->who).thread;
	struct comm comm = who.comm;

	if (sums->parts_by_name.count >= NAME_LIMIT && !map_get(&sums->parts_by_name, key_of(&comm))) {
		ledger_add(&model->ledger, LEFT_OUT_PATH_NAMES, 1);
		comm = other_names;
	}

	struct path_part *part = map_get_or_add(&sums->parts_by_name, key_of(&comm), sizeof(*part));

	if (!part || !add_total(sums, &tracker->waits.accounts, comm, step->account, to - from) ||
	    !add_member(sums, tracker, step, (struct path_member){ who, from, to - from, 0 })) {
		model->out_of_memory = true;
		return;
	}
	part->comm = comm;
	part->ns += to - from;
	sums->ns += to - from;
}

static int compare_parts(const void *left, const void *right)
{
	const struct path_part *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->comm.text, b->comm.text);
}

static int compare_totals(const void *left, const void *right)
{
	const struct path_total *a = left, *b = right;

	if (a->ns != b->ns)
		return COMPARE(b->ns, a->ns);
	return a->cause != b->cause ? COMPARE(a->cause, b->cause) : strcmp(a->comm.text, b->comm.text);
}

/* Returns a sorted copy of the map's values, or NULL when out of memory. */
static void *sorted(const struct map *map, size_t size, int (*compare)(const void *, const void *))
{
	char *items = calloc(map->count + 1, size), *next = items;
	const void *item;

	if (!items)
		return NULL;
	MAP_FOR_EACH(map, item)
		next = mempcpy(next, item, size);
	qsort(items, map->count, size, compare);
	return items;
}

/* Threads of one server that take turns are one step, and the longest of them is no more so than the rest. */
static bool takes_turns(const struct path_sums *sums, const struct path_member *member)
{
	const struct path_part *part = map_get(&sums->parts_by_name, key_of(&member->who.comm));

	return part && !part->has_several_processes && member->ns <= part->ns / 2;
}

void path_sums_finish(struct path_sums *sums, struct model *model)
{
	close_members(sums);
	if (takes_turns(sums, &sums->alone))
		sums->alone = (struct path_member){ 0 };
	sums->parts = sorted(&sums->parts_by_name, sizeof(*sums->parts), compare_parts);
	sums->totals = sorted(&sums->totals_by_cause, sizeof(*sums->totals), compare_totals);
	sums->part_count = sums->parts ? sums->parts_by_name.count : 0;
	sums->total_count = sums->totals ? sums->totals_by_cause.count : 0;
	model->out_of_memory |= !sums->parts || !sums->totals;
}

void path_sums_release(struct path_sums *sums)
{
	map_release(&sums->parts_by_name, free);
	map_release(&sums->totals_by_cause, free);
	map_release(&sums->members, free);
	map_release(&sums->details, NULL);
	free(sums->parts);
	free(sums->totals);
}
