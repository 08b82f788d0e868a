#include "analysis/party.h"

#include "base/text.h"
#include "model/cgroup_name.h"

#define ADD(label, ...) text_append((label).text, sizeof((label).text), __VA_ARGS__)

void party_add(struct party *party, const struct thread_kind *kind, uint32_t threads, int32_t tid)
{
	int32_t pid = kind->key.pid || kind->threads > 1 ? kind->key.pid : kind->first.pid;
	int32_t parent_pid = kind->has_one_parent ? kind->first.parent_pid : 0;
	bool is_first = !party->kinds++;

	party->threads += MAX(threads, 1);
	party->tid = party->threads == 1 ? tid : 0;
	party->pid = is_first || party->pid == pid ? pid : 0;
	party->parent_pid = is_first || party->parent_pid == parent_pid ? parent_pid : 0;
}

struct party party_of_account(const struct accounts *accounts, const struct account_key *key, bool behind)
{
	const struct thread_kind *kind = kind_at(accounts, behind ? key->behind : key->kind);
	struct party party = { .group = kind->id ? kind : NULL };

	if (kind->id)
		party_add(&party, kind, behind ? kind->occupants : kind->threads,
			  behind ? kind->first_occupant : kind->first.tid);
	return party;
}

const char *party_comm(const struct party *party)
{
	return party->group && (*party->group->key.comm.text || !party->group->key.is_group)
		       ? party->group->key.comm.text
		       : NULL;
}

static struct label name_of(const struct accounts *accounts, const struct party *party)
{
	const char *comm = party_comm(party),
		   *cgroup = party->group ? accounts_text(accounts, party->group->key.cgroup) : NULL;
	struct label label = { "" };

	if (comm && *comm)
		ADD(label, "%s", comm);
	else if (!comm && cgroup)
		ADD(label, "%.500s", cgroup_name_text(&accounts->model->aliases, cgroup).text);
	else
		ADD(label, "(unknown)");
	return label;
}

static void add_count(struct label *label, const struct party *party, bool is_own)
{
	ADD(*label, "%s%s %s", units_count(party->threads).text, party->has_more ? "+" : "",
	    party->pid ? "threads" : "tasks");
	if (party->pid && !is_own)
		ADD(*label, " of %d", party->pid);
}

/* On a node of a cluster, a thread's name and id do not tell whose it is. */
static void add_pod(struct label *label, const struct accounts *accounts, const struct party *party)
{
	const struct cgroup_aliases *aliases = &accounts->model->aliases;

	if (!aliases->by_id.count || !party_comm(party))
		return;

	struct cgroup_name name = cgroup_name_of(aliases, accounts_text(accounts, party->group->key.cgroup));

	if (*name.namespace)
		ADD(*label, " in pod %s/%s", name.namespace, name.pod);
}

struct label party_label(const struct accounts *accounts, const struct party *party)
{
	struct label label = name_of(accounts, party);

	if (party->tid && party_comm(party)) {
		ADD(label, " %d", party->tid);
	} else if (party->threads > 1) {
		ADD(label, " (");
		add_count(&label, party, false);
		ADD(label, ")");
	}
	add_pod(&label, accounts, party);
	return label;
}

struct label party_label_occupant(const struct accounts *accounts, const struct party *party, int prio,
				  const struct identity *waiter)
{
	struct label label = name_of(accounts, party);
	bool is_own = waiter->pid && party->pid == waiter->pid;

	if (party->tid && party_comm(party))
		ADD(label, " %d", party->tid);
	add_pod(&label, accounts, party);
	ADD(label, " (");
	if (party->threads > 1) {
		add_count(&label, party, is_own);
		ADD(label, ", ");
	}
	if (is_own)
		ADD(label, "same process, ");
	/* Being a child of the first process means nothing, since that adopts every orphan. */
	else if (waiter->pid > 1 && !waiter->is_kthread && party->parent_pid == waiter->pid)
		ADD(label, "%s", party->pid ? "its child, " : "its children, ");
	ADD(label, "%s)", label_priority(prio).text);
	return label;
}
