#include "analysis/top_rows.h"

const char *const top_sort_keys[TOP_SORT_COUNT + 1] = { "delayed", "worst", "running", "name" };

/* Returns NULL when out of memory. */
static struct top_row *row_of(struct top_rows *rows, const struct accounts *accounts, uint32_t group)
{
	struct top_row *row = map_get_or_add(&rows->by_group, group, sizeof(*row));
	const struct kind_key *key = &kind_at(accounts, group)->key;
	const char *cgroup = accounts_text(accounts, key->cgroup);

	accounts->model->out_of_memory |= !row;
	if (!row || row->group)
		return row;
	row->group = kind_at(accounts, group);
	row->name = *key->comm.text || !cgroup ? key->comm.text : cgroup;
	row->id = map_mix_text(map_mix((uint32_t)(key->tid ? key->tid : key->pid)), row->name);
	return row;
}

static void add_finding(struct top_rows *rows, struct top_row *row, const struct finding *finding)
{
	rows->delayed_count += !row->first;
	row->first = row->first ? row->first : finding;
	row->stats[TOP_WORST] = MAX(row->stats[TOP_WORST], finding->worst.ns);
	/* A run that is far beyond the usual is a finding, but its time is no delay of its own thread. */
	if (finding->key.cause == CAUSE_RUNNING)
		return;
	row->stats[TOP_DELAYED] += finding->ns;
	rows->delays[finding->key.cause] += finding->ns;
}

static int compare(const void *left, const void *right, void *context)
{
	const struct top_row *a = *(struct top_row *const *)left, *b = *(struct top_row *const *)right;
	enum top_sort sort = *(enum top_sort *)context;
	int order = sort == TOP_NAME ? strcmp(a->name, b->name) : COMPARE(b->stats[sort], a->stats[sort]);

	for (size_t stat = 0; !order && stat < TOP_NAME; stat++)
		order = COMPARE(b->stats[stat], a->stats[stat]);
	return order ? order : COMPARE(a->id, b->id);
}

void top_rows_make(struct top_rows *rows, struct interval *interval, enum top_sort sort)
{
	struct accounts *accounts = &interval->sums.accounts;
	struct top_row *row;

	top_rows_release(rows);
	for (size_t i = 0; i < interval->findings.busy_count; i++)
		if ((row = row_of(rows, accounts, interval->findings.items[i]->key.kind)))
			add_finding(rows, row, interval->findings.items[i]);
	for (uint32_t id = 1; id < accounts->kind_count; id++) {
		uint64_t ns = kind_at(accounts, id)->running_ns;

		if (ns && (row = row_of(rows, accounts,
					accounts_group(accounts, id, &interval->sums.options.grouping))))
			row->stats[TOP_RUNNING] += ns;
	}
	if (!rows->by_group.count)
		return;
	if (!(rows->items = calloc(rows->by_group.count, sizeof(struct top_row *)))) {
		accounts->model->out_of_memory = true;
		return;
	}
	MAP_FOR_EACH(&rows->by_group, row)
		rows->items[rows->count++] = row;
	qsort_r(rows->items, rows->count, sizeof(struct top_row *), compare, &sort);
}

void top_rows_release(struct top_rows *rows)
{
	map_release(&rows->by_group, free);
	free(rows->items);
	*rows = (struct top_rows){ 0 };
}
