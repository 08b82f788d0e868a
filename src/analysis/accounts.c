#include "analysis/accounts.h"

#include "base/array.h"

enum {
	/* Of one name. With more, each wait among that many runnable threads would have a culprit for each.
	 */
	THREADS_TOLD_APART = 16,
	PROCESSES_TOLD_APART = 8,
	KIND_LIMIT = 1 << 15,
	ACCOUNT_LIMIT = 1 << 16,
	CULPRIT_LIMIT = 1 << 19
};

_Static_assert(sizeof(struct kind_key) == 32 && sizeof(struct account_key) == 40,
	       "keys must have no padding");

static uint64_t hash_words(const void *key, size_t size)
{
	uint64_t hash = 0, word;

	for (size_t offset = 0; offset < size; offset += sizeof(word)) {
		memcpy(&word, (const char *)key + offset, sizeof(word));
		hash = map_mix(hash ^ word);
	}
	return hash;
}

/* Keys with one hash take consecutive places. Sets *place to the key's, or to the first that is free. */
static void *find(const struct map *ids, const void *key, size_t size, uint64_t *place)
{
	void *item;

	for (*place = hash_words(key, size); (item = map_get(ids, *place)) && memcmp(item, key, size) != 0;)
		++*place;
	return item;
}

/* Returns NULL when out of memory. */
static struct thread_kind *add_kind(struct accounts *accounts, const struct kind_key *key, uint64_t place)
{
	struct thread_kind *kind = calloc(1, sizeof(*kind));

	if (!kind || !ARRAY_RESERVE(accounts->kinds, accounts->kind_capacity, accounts->kind_count + 1) ||
	    !map_put(&accounts->kind_ids, place, kind)) {
		free(kind);
		accounts->model->out_of_memory = true;
		return NULL;
	}
	kind->key = *key;
	kind->id = (uint32_t)accounts->kind_count;
	return accounts->kinds[accounts->kind_count++] = kind;
}

static struct thread_kind *get_kind(struct accounts *accounts, struct kind_key key)
{
	uint64_t place;
	struct thread_kind *kind = find(&accounts->kind_ids, &key, sizeof(key), &place);

	return kind || (kind = add_kind(accounts, &key, place)) ? kind : accounts->kinds[0];
}

static bool has_kind(const struct accounts *accounts, struct kind_key key)
{
	uint64_t place;

	return find(&accounts->kind_ids, &key, sizeof(key), &place);
}

static bool is_favoured(const struct accounts *accounts, int32_t pid)
{
	for (size_t i = 0; i < accounts->favoured_count; i++)
		if (accounts->favoured[i] == pid)
			return true;
	return false;
}

void accounts_favour(struct accounts *accounts, int32_t pid)
{
	if (accounts->favoured_count < FAVOURED_PROCESSES && !is_favoured(accounts, pid))
		accounts->favoured[accounts->favoured_count++] = pid;
}

static struct kind_key key_of_thread(struct accounts *accounts, const struct identity *who)
{
	bool by_thread = accounts->has_grouping && accounts->grouping == BY_THREAD;
	bool by_process = accounts->has_grouping && accounts->grouping == BY_PROCESS;
	struct kind_key name = { .comm = who->comm,
				 .cgroup = accounts_intern(
					 accounts, string_pool_get(&accounts->model->strings, who->cgroup)) };
	struct kind_key process = name, thread;

	process.pid = who->pid ? who->pid : who->tid;
	thread = process;
	thread.tid = who->tid;
	if (has_kind(accounts, thread))
		return thread;
	if (accounts->kind_count >= KIND_LIMIT) {
		ledger_add(accounts->ledger, LEFT_OUT_THREAD_KINDS, !has_kind(accounts, name));
		return has_kind(accounts, name) ? name : (struct kind_key){ .comm = { "[other]" } };
	}

	struct thread_kind *group =
		get_kind(accounts, (struct kind_key){ name.comm, name.cgroup,
						      is_favoured(accounts, who->pid) ? who->pid : 0,
						      .is_group = true });

	if (by_thread || group->told_apart < THREADS_TOLD_APART) {
		group->told_apart++;
		return thread;
	}
	if (has_kind(accounts, process))
		return process;
	if (!by_process && group->told_apart >= THREADS_TOLD_APART + PROCESSES_TOLD_APART)
		return name;
	group->told_apart++;
	return process;
}

struct thread_kind *accounts_enter_thread(struct accounts *accounts, const struct identity *who)
{
	struct thread_kind *kind = get_kind(accounts, key_of_thread(accounts, who));

	kind->threads++;
	if (!kind->first.tid) {
		kind->first = *who;
		kind->has_one_parent = true;
	}
	kind->has_one_parent &= kind->first.parent_pid == who->parent_pid;
	return kind;
}

uint32_t accounts_group(struct accounts *accounts, uint32_t id, const enum grouping *grouping)
{
	const struct thread_kind *kind = kind_at(accounts, id);
	struct kind_key key = { .comm = kind->key.comm, .cgroup = kind->key.cgroup, .is_group = true };

	if (!id || (grouping && *grouping == BY_THREAD))
		return id;
	if (grouping && *grouping == BY_PROCESS)
		key = (struct kind_key){ .comm = kind->first.process_name,
					 .pid = kind->key.pid,
					 .is_group = true };
	else if (grouping && *grouping == BY_COMM)
		key.cgroup = 0;
	else if (grouping)
		key.comm = (struct comm){ "" };
	return get_kind(accounts, key)->id;
}

/* The map holds these, so that a lookup needs no second step. */
struct numbered_account {
	struct account account;
	uint32_t id;
};

static uint32_t add_account(struct accounts *accounts, const struct account_key *key, uint64_t place)
{
	struct numbered_account *item = calloc(1, sizeof(*item));

	if (!item || !ARRAY_RESERVE(accounts->items, accounts->capacity, accounts->count + 1) ||
	    !map_put(&accounts->ids, place, item)) {
		free(item);
		accounts->model->out_of_memory = true;
		return 0;
	}
	item->account.key = *key;
	item->id = (uint32_t)accounts->count;
	accounts->items[accounts->count++] = &item->account;
	return item->id;
}

uint32_t accounts_get(struct accounts *accounts, struct account_key key)
{
	uint64_t place;
	const struct numbered_account *found = find(&accounts->ids, &key, sizeof(key), &place);

	/* Past the limit, time keeps its thread and its cause, and loses its details. */
	if (!found && accounts->count >= ACCOUNT_LIMIT && !kind_at(accounts, key.kind)->key.is_group &&
	    (key.object || key.stack || (key.kind && key.behind))) {
		ledger_add(accounts->ledger, LEFT_OUT_WAIT_DETAILS, 1);
		key.object = key.behind = 0;
		key.prio = 0;
		key.stack = NULL;
		found = find(&accounts->ids, &key, sizeof(key), &place);
	}
	return found ? found->id : add_account(accounts, &key, place);
}

bool accounts_init(struct accounts *accounts)
{
	const struct kind_key nobody = { .is_group = true };
	const struct account_key unknown = { .cause = CAUSE_UNKNOWN };

	add_kind(accounts, &nobody, hash_words(&nobody, sizeof(nobody)));
	add_account(accounts, &unknown, hash_words(&unknown, sizeof(unknown)));
	return accounts->kind_count && accounts->count;
}

uint32_t accounts_intern(struct accounts *accounts, const char *text)
{
	if (!text)
		return 0;
	if (accounts->strings.count >= ACCOUNT_LIMIT + KIND_LIMIT) {
		uint32_t known = string_pool_find(&accounts->strings, text, strlen(text));

		ledger_add(accounts->ledger, LEFT_OUT_WAIT_DETAILS, !known);
		return known;
	}

	uint32_t id = string_pool_intern(&accounts->strings, text, strlen(text));

	accounts->model->out_of_memory |= !id;
	return id;
}

void accounts_add_key(struct accounts *accounts, struct map *sums, uint64_t key, uint64_t amount)
{
	if (accounts->culprit_count >= (accounts->culprit_limit ? accounts->culprit_limit : CULPRIT_LIMIT))
		ledger_add(accounts->ledger, LEFT_OUT_CULPRITS, 1);
	else if (map_put(sums, key, (void *)(uintptr_t)amount))
		accounts->culprit_count++;
	else
		accounts->model->out_of_memory = true;
}

static void free_sums(void *sums)
{
	map_release(sums, NULL);
	free(sums);
}

void accounts_release(struct accounts *accounts)
{
	for (size_t i = 0; i < accounts->count; i++) {
		map_release(&accounts->items[i]->culprits, NULL);
		map_release(&accounts->items[i]->served, NULL);
	}
	for (size_t i = 0; i < accounts->kind_count; i++) {
		map_release(&accounts->kinds[i]->samples, NULL);
		map_release(&accounts->kinds[i]->lock_samples, free_sums);
	}
	map_release(&accounts->ids, free);
	map_release(&accounts->kind_ids, free);
	free(accounts->items);
	free(accounts->kinds);
	string_pool_release(&accounts->strings);
	*accounts = (struct accounts){ accounts->model, accounts->ledger, accounts->grouping,
				       .has_grouping = accounts->has_grouping };
}
