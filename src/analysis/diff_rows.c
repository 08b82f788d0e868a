#include "analysis/diff_rows.h"

#include <ctype.h>

#include "analysis/labels.h"
#include "base/clock.h"
#include "base/map_sums.h"

static const char digits[] = "0123456789";

/* Replaces each number, as in "worker-12" or "000000010000003A", with a '*'. */
static struct label without_numbers(const char *text)
{
	struct label out = { "" };
	size_t length = 0;

	for (const char *next = text; next && *next && length < sizeof(out.text) - 1;) {
		size_t hex = next == text || !isalnum((unsigned char)next[-1])
				     ? strspn(next, "0123456789abcdefABCDEF")
				     : 0;
		size_t number = strcspn(next, digits) < hex && !isalnum((unsigned char)next[hex])
					? hex
					: strspn(next, digits);

		out.text[length++] = (char)(number ? '*' : *next);
		next += MAX(number, 1);
	}
	return out;
}

static const struct waits *waits_of(const struct diff_rows *rows, enum diff_side side)
{
	return &rows->traces[side]->why.waits;
}

bool diff_rows_have(const struct diff_rows *rows, enum trace_feature feature)
{
	return scope_has(waits_of(rows, DIFF_BEFORE)->scope, feature) &&
	       scope_has(waits_of(rows, DIFF_AFTER)->scope, feature);
}

/* Hashes the names of so many frames. The kernel's vary with the moment, so they are left out. */
static uint64_t hash_stack(const struct profile *profile, const struct profile_stack *stack, size_t frames)
{
	uint64_t hash = 0;

	for (size_t i = 0; stack && i < stack->depth && frames; i++) {
		const struct interned_frame *frame = profile_frame(profile, stack, i);

		if (profile_is_user_code(profile, frame)) {
			hash = map_mix_text(hash, profile_text(profile, frame->name));
			frames--;
		}
	}
	return hash;
}

/* Returns the row, with its name and its object widened to cover those given; NULL when out of memory. */
static struct diff_row *enter(struct diff_rows *rows, struct map *map, uint64_t hash, struct comm comm,
			      const char *object)
{
	struct label name = without_numbers(comm.text);
	uint64_t name_hash = map_mix_text(0, name.text);
	struct diff_row *row = map_get_or_add(map, name_hash + hash, sizeof(*row));

	rows->texts->model->out_of_memory |= !row;
	if (row && !row->name) {
		row->name = name_hash;
		row->comm = comm;
		row->key.object = accounts_intern(rows->texts, object);
	}
	if (row && strcmp(row->comm.text, comm.text) != 0)
		row->comm = comm_from(name.text, COMM_SIZE);
	if (row && row->key.object && object &&
	    strcmp(accounts_text(rows->texts, row->key.object), object) != 0)
		row->key.object = accounts_intern(rows->texts, without_numbers(object).text);
	return row;
}

/* Where the scheduler happens to put a thread moves its waiting between the causes of a wait for a CPU. */
static uint64_t hash_whole(const struct accounts *accounts, const struct account_key *key)
{
	bool is_for_cpu = cause_is_wait_for_cpu(key->cause) && key->cause != CAUSE_THROTTLED;
	bool is_idle = key->verdict == VERDICT_IDLE || key->verdict == VERDICT_GUESSED_IDLE;

	return map_mix_text(map_mix(2U * (is_for_cpu ? CAUSE_CONTENTION : key->cause) + is_idle),
			    key->cause == CAUSE_IO ? accounts_text(accounts, key->call) : NULL);
}

static struct diff_row *row_of(struct diff_rows *rows, enum diff_side side, struct account_key key)
{
	const struct waits *waits = waits_of(rows, side);
	const struct accounts *accounts = &waits->accounts;
	const char *object = accounts_text(accounts, key.object), *call = accounts_text(accounts, key.call),
		   *device = accounts_text(accounts, key.device);
	const struct profile_stack *stack =
		diff_rows_have(rows, FEATURE_STACKS(STACK_OFF_CPU)) ? key.stack : NULL;
	struct comm comm = kind_at(accounts, key.kind)->key.comm;
	uint16_t flags = key.flags & (uint16_t) ~(ACCOUNT_IN_SECTION | SLEEP_IN_POLL);
	uint64_t whole = hash_whole(accounts, &key), hash = map_mix(whole + key.cause) + flags;

	/* A port tells services apart, where the numbers in a file's name mostly count files of one kind. */
	hash = map_mix_text(hash, key.cause == CAUSE_SOCKET ? object : without_numbers(object).text);
	hash = map_mix_text(map_mix_text(hash, call), device) +
	       hash_stack(&waits->stack_log.profile, stack, SIZE_MAX);

	struct diff_row *row = enter(rows, &rows->by_key, hash, comm, object);

	if (!row || !(row->whole = enter(rows, &rows->by_key, whole, comm, NULL)))
		return NULL;
	row->key = (struct account_key){ .object = row->key.object,
					 .device = accounts_intern(rows->texts, device),
					 .call = accounts_intern(rows->texts, call),
					 .flags = key.flags,
					 .cause = key.cause };
	row->stack = stack;
	row->stack_side = side;
	row->whole->is_whole = true;
	return row;
}

static void add_culprits(struct diff_rows *rows, enum diff_side side, struct diff_row *row,
			 const struct account *account)
{
	struct map_sum sum;

	FOR_EACH_SUM(&account->culprits, sum) {
		struct account_key key = account_at(&waits_of(rows, side)->accounts, (uint32_t)sum.key)->key;

		if (!key.kind && key.behind)
			key = (struct account_key){ .kind = key.behind, .cause = CAUSE_RUNNING };

		const struct diff_row *culprit =
			key.kind || key.cause == CAUSE_STEAL || key.cause == CAUSE_IRQ
				? row_of(rows, side, key)
				: NULL;

		if (!culprit)
			continue;
		accounts_add_to(rows->texts, &row->sides[side].culprits, (uintptr_t)culprit, sum.amount);
		accounts_add_to(rows->texts, &row->whole->sides[side].culprits, (uintptr_t)culprit,
				sum.amount);
	}
}

static void add_time(struct diff_row *row, enum diff_side side, const struct diff_series *ns, uint64_t count)
{
	if (row) {
		diff_series_add(&row->sides[side].ns, ns);
		row->sides[side].count += count;
	}
}

/* Unbroken runs and full pools have accounts too, whose time is also in that of plain running. */
static bool is_counted_twice(const struct account_key *key)
{
	return key->cause == CAUSE_RUNNING && key->flags;
}

static void add_accounts(struct diff_rows *rows, enum diff_side side)
{
	const struct diff_trace *trace = rows->traces[side];
	const struct accounts *accounts = &trace->why.waits.accounts;
	const struct map_slot *slot;
	struct diff_row *row;

	for (size_t cursor = 0; (slot = map_next_slot(&trace->tally.accounts, &cursor));) {
		const struct account *account = account_at(accounts, (uint32_t)slot->key);

		if (is_counted_twice(&account->key) || !(row = row_of(rows, side, account->key)))
			continue;
		add_time(row, side, slot->value, account->count);
		add_time(row->whole, side, slot->value, account->count);
		if (account->key.flags & ACCOUNT_BRIEF) {
			add_time(enter(rows, &rows->brief, 0, row->comm, NULL), side, slot->value, 0);
			row->whole->sides[side].brief_ns += diff_series_total(slot->value);
		}
		add_culprits(rows, side, row, account);
		row->is_busy |= account->key.verdict == VERDICT_NEVER_IDLE;
	}
	for (size_t i = 0; i < trace->why.findings.busy_count; i++) {
		const struct account_key *key =
			&account_at(accounts, trace->why.findings.items[i]->worst_account)->key;

		if (!is_counted_twice(key) && (row = row_of(rows, side, *key)))
			row->is_busy = true;
	}
}

static void add_sections(struct diff_rows *rows, enum diff_side side)
{
	const struct diff_section *section;

	MAP_FOR_EACH(&rows->traces[side]->tally.sections, section) {
		struct diff_row *row = enter(rows, &rows->by_key, map_mix_text(UINT32_MAX, section->name),
					     section->comm, section->name);
		struct diff_sums *sums = row ? &row->sides[side] : NULL;

		if (!sums || (!sums->calls && !(sums->calls = calloc(1, sizeof(*sums->calls))))) {
			rows->texts->model->out_of_memory = true;
			return;
		}
		row->is_section = row->is_busy = true;
		add_time(row, side, &section->ns, diff_series_total(&section->calls));
		diff_series_add(sums->calls, &section->calls);
	}
}

static uint64_t rate_of(uint64_t ns, uint64_t duration)
{
	return (uint64_t)MIN((double)ns / (double)duration * NS_PER_S, (double)(INT64_MAX / 8));
}

static void set_rates(const struct diff_rows *rows, const struct map *map, enum diff_side side)
{
	uint64_t duration = rows->traces[side]->tally.recorded_ns;
	struct diff_row *row;

	MAP_FOR_EACH(map, row) {
		struct diff_sums *sums = &row->sides[side];
		uint64_t ns = diff_series_total(&sums->ns);

		sums->rate = rate_of(ns, duration);
		sums->brief_rate = rate_of(sums->brief_ns, duration);
		sums->mean = ns / MAX(sums->count, 1);
	}
}

void diff_rows_match(struct diff_rows *rows)
{
	for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
		add_accounts(rows, side);
		add_sections(rows, side);
		set_rates(rows, &rows->by_key, side);
		set_rates(rows, &rows->brief, side);
	}
}

/* The samples of one innermost function. */
struct function_share {
	double gain; /* In the direction of the row's difference. */
	const struct profile_stack *stack;
	uint64_t stack_samples;
};

uint64_t diff_rows_count_samples(const struct accounts *accounts, const struct diff_row *row,
				 struct map *stacks)
{
	uint64_t samples = 0;
	struct map_sum sum;

	for (size_t i = 0; i < accounts->kind_count; i++) {
		const struct thread_kind *kind = accounts->kinds[i];

		if (!kind->running_ns ||
		    map_mix_text(0, without_numbers(kind->key.comm.text).text) != row->name)
			continue;
		FOR_EACH_SUM(&kind->samples, sum)
			if (map_add_to_sum(stacks, sum.key, sum.amount))
				samples += sum.amount;
	}
	return samples;
}

/* Splits the row's rate in that trace among the functions, as its samples are. False if it has none. */
static bool add_shares(const struct diff_rows *rows, const struct diff_row *row, enum diff_side side,
		       struct map *shares)
{
	const struct waits *waits = waits_of(rows, side);
	struct map stacks = { 0 };
	uint64_t samples = diff_rows_count_samples(&waits->accounts, row, &stacks);
	struct map_sum sum;

	FOR_EACH_SUM(&stacks, sum) {
		const struct profile_stack *stack = (void *)(uintptr_t)sum.key;
		struct function_share *share = map_get_or_add(
			shares, hash_stack(&waits->stack_log.profile, stack, 1), sizeof(*share));
		double rate = (double)row->sides[side].rate * (double)sum.amount / (double)samples;

		if (!share)
			continue;
		share->gain += side == row->stack_side ? rate : -rate;
		if (side == row->stack_side && sum.amount > share->stack_samples)
			*share = (struct function_share){ share->gain, stack, sum.amount };
	}
	map_release(&stacks, NULL);
	return samples || !row->sides[side].rate;
}

void diff_rows_find_stack(const struct diff_rows *rows, struct diff_row *row)
{
	struct map shares = { 0 };
	const struct function_share *share;
	double most = (double)row->weight / 2;

	row->stack_side = row->difference > 0 ? DIFF_AFTER : DIFF_BEFORE;
	if (add_shares(rows, row, DIFF_BEFORE, &shares) && add_shares(rows, row, DIFF_AFTER, &shares)) {
		MAP_FOR_EACH(&shares, share) {
			if (share->gain > most) {
				most = share->gain;
				row->stack = share->stack;
			}
		}
	}
	map_release(&shares, free);
}

static void row_free(void *item)
{
	struct diff_row *row = item;

	for (size_t side = 0; side < DIFF_SIDES; side++) {
		map_release(&row->sides[side].culprits, NULL);
		free(row->sides[side].calls);
	}
	free(row);
}

void diff_rows_release(struct diff_rows *rows)
{
	map_release(&rows->by_key, row_free);
	map_release(&rows->brief, row_free);
}
