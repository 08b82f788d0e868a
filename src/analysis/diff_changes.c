#include "analysis/diff_changes.h"

#include "analysis/sleep_causes.h"
#include "base/clock.h"

/* Waits of about this length can fall on either side of the least for which facts are taken. */
#define NEARLY_BRIEF (3 * NS_PER_MS)

enum {
	/* Only so many of the changes are searched for what explains them. */
	MOST_EXPLAINED = 256,
	/* A change can be the reason for one that is up to so many times as large. */
	LEAST_REASON = 8
};

/* Two runs differ by more than the parts of one, since caches, clocks and placement settle differently. */
struct margin {
	uint64_t least; /* Nanoseconds for each second. */
	double ratio;
};

static struct margin margin_of(const struct diff_row *row)
{
	enum cause cause = row->key.cause;

	if (row->is_section)
		return (struct margin){ 100 * NS_PER_US, 1.3 };
	if (cause == CAUSE_RUNNING)
		return (struct margin){ 10 * NS_PER_MS, 1.3 };
	if ((cause_is_wait_for_cpu(cause) && cause != CAUSE_THROTTLED) || cause == CAUSE_TIMER_LATE ||
	    cause == CAUSE_UNKNOWN)
		return (struct margin){ 20 * NS_PER_MS, 2 };
	return (struct margin){ sleep_causes_follow_waker(cause) ? 5 * NS_PER_MS : NS_PER_MS, 1.5 };
}

static double figure_of(const struct diff_row *row, enum diff_side side)
{
	return (double)(diff_row_has_calls(row) ? row->sides[side].mean : row->sides[side].rate);
}

static enum diff_side higher_side(const struct diff_row *row)
{
	return row->difference > 0 ? DIFF_AFTER : DIFF_BEFORE;
}

static double ratio_of(const struct diff_row *row)
{
	return figure_of(row, higher_side(row)) / MAX(figure_of(row, !higher_side(row)), 1);
}

bool diff_changes_is_large(const struct diff_row *row)
{
	return row->weight >= margin_of(row).least && ratio_of(row) >= margin_of(row).ratio;
}

static struct diff_range range_of(const struct diff_rows *rows, const struct diff_row *row,
				  enum diff_side side)
{
	return diff_series_range(&rows->traces[side]->tally, &row->sides[side].ns,
				 diff_row_has_calls(row) ? row->sides[side].calls : NULL);
}

/* The two traces' ranges must lie apart, by half of the margin. */
static bool is_beyond_noise(const struct diff_rows *rows, const struct diff_row *row)
{
	if (!diff_changes_is_large(row))
		return false;

	struct diff_range higher = range_of(rows, row, higher_side(row)),
			  lower = range_of(rows, row, !higher_side(row));

	return higher.is_known && lower.is_known && higher.low > lower.high * (1 + margin_of(row).ratio) / 2;
}

static int64_t rate_difference(const struct diff_row *row)
{
	return (int64_t)row->sides[DIFF_AFTER].rate - (int64_t)row->sides[DIFF_BEFORE].rate;
}

/* Whether `amount` goes the way of the row's difference, and makes up half of it. */
static bool covers(int64_t amount, const struct diff_row *row)
{
	return (row->difference > 0 ? amount : -amount) >= (int64_t)(row->weight + 1) / 2;
}

static void measure(struct diff_row *row)
{
	const struct diff_sums *before = &row->sides[DIFF_BEFORE], *after = &row->sides[DIFF_AFTER];

	row->difference = rate_difference(row);
	if (diff_row_has_calls(row)) {
		const struct diff_sums *slower = after->mean > before->mean ? after : before;

		row->difference = (int64_t)(((double)after->mean - (double)before->mean) /
					    (double)MAX(slower->mean, 1) * (double)slower->rate);
	}
	row->weight = (uint64_t)llabs(row->difference);
}

/* Time that has only moved between like rows, as when a function or a file was renamed, is no change. */
static bool has_only_moved(const struct diff_rows *rows, const struct diff_row *row)
{
	const struct diff_row *brief = map_get(&rows->brief, row->name),
			      *whole = row->whole ? row->whole : row;
	bool may_be_brief =
		brief && sleep_causes_follow_waker(row->key.cause) && row->key.cause != CAUSE_LOCK &&
		row->sides[higher_side(row)].mean < NEARLY_BRIEF && !(row->key.flags & ACCOUNT_BRIEF);

	return !covers(whole->difference, row) ||
	       (may_be_brief && !covers(whole->difference + rate_difference(brief), row));
}

static void judge_member(const struct diff_rows *rows, struct diff_row *row, bool counts_idle)
{
	struct diff_row *whole = row->whole;

	if (!row->is_busy && !counts_idle)
		return;
	row->is_change = is_beyond_noise(rows, row) && !has_only_moved(rows, row);
	if (!whole || (row->difference > 0) != (whole->difference > 0))
		return;
	whole->is_busy |= row->is_busy;
	whole->explained += row->is_change ? row->weight : 0;
	if (!whole->main_member || row->weight > whole->main_member->weight)
		whole->main_member = row;
}

/* Many small differences, as on temporary files, can make one change. */
static void judge_whole(const struct diff_rows *rows, struct diff_row *whole)
{
	const struct account_key *key = &whole->main_member->key;

	whole->key = (struct account_key){ .cause = key->cause,
					   .call = key->cause == CAUSE_IO ? key->call : 0,
					   .flags = key->flags & ACCOUNT_ASLEEP };
	whole->is_change = whole->explained < whole->weight / 2 && is_beyond_noise(rows, whole) &&
			   !has_only_moved(rows, whole);
}

/* Returns the change that the culprit is, or is a part of, if that goes the row's way. */
static const struct diff_row *change_of(const struct diff_row *row, const struct diff_row *culprit)
{
	if (!culprit->is_change)
		culprit = culprit->whole;
	return culprit->is_change && (culprit->difference > 0) == (row->difference > 0) ? culprit : NULL;
}

/* A culprit needs half of the difference. One that has itself changed needs only a quarter, and comes first.
 */
static void find_culprit(const struct diff_rows *rows, struct diff_row *row)
{
	enum diff_side higher = higher_side(row);
	double seconds = (double)rows->traces[higher]->tally.recorded_ns / NS_PER_S;
	double other_seconds = (double)rows->traces[!higher]->tally.recorded_ns / NS_PER_S;
	double weight = (double)row->weight, best = weight / 2;
	struct map_sum sum;

	FOR_EACH_SUM(&row->sides[higher].culprits, sum) {
		const struct diff_row *culprit = (void *)(uintptr_t)sum.key;
		double other =
			(double)(uintptr_t)map_get(&row->sides[!higher].culprits, sum.key) / other_seconds;
		double gain = MIN((double)sum.amount / seconds - other, weight);
		double score = gain + (gain > weight / 4 && change_of(row, culprit) ? weight : 0);

		if (score > best) {
			best = score;
			row->culprit = culprit;
			row->culprit_ns = (uint64_t)gain;
		}
	}
}

/* Returns the change that a wait's difference went to, or NULL. Who holds a CPU is not waited for. */
static const struct diff_row *change_behind(const struct diff_row *row)
{
	return row->culprit && sleep_causes_follow_waker(row->key.cause) ? change_of(row, row->culprit)
									 : NULL;
}

static void follow(struct diff_row *row, const struct diff_row *cause)
{
	if (cause && !row->follows && diff_row_reason(cause) != row)
		row->follows = cause;
}

/* A client that only asks less often waits less too, so a wait for a thread goes by the length of each. */
static double factor_of(const struct diff_row *row)
{
	const struct diff_sums *higher = &row->sides[higher_side(row)],
			       *lower = &row->sides[!higher_side(row)];

	return sleep_causes_follow_waker(row->key.cause) && lower->mean
		       ? (double)higher->mean / (double)lower->mean
		       : ratio_of(row);
}

/* Whether a change of the other kind can be the reason for the row's. */
static bool can_give_way(const struct diff_row *row, const struct diff_row *cause)
{
	if (cause_is_wait_for_cpu(row->key.cause))
		return row->key.cause != CAUSE_THROTTLED && cause->key.cause >= CAUSE_LOCK;
	return row->key.cause == CAUSE_RUNNING ||
	       (sleep_causes_follow_waker(row->key.cause) && !cause_is_wait_for_cpu(cause->key.cause));
}

/*
 * A second has only so much room: a thread that waits more runs less. What changed by the greatest factor is
 * taken for the reason.
 */
static void find_displacer(const struct diff_rows *rows, struct diff_row *row)
{
	const struct diff_row *other, *reason = row;
	int64_t opposite = 0;

	MAP_FOR_EACH(&rows->by_key, other) {
		const struct diff_row *cause = other->is_change ? other : change_behind(other);

		if (other->name != row->name || other->is_section || !cause ||
		    (other->difference > 0) == (row->difference > 0) ||
		    !can_give_way(row, diff_row_reason(cause)) || (other->is_whole && !other->is_change))
			continue;
		opposite -= other->difference;
		if (other->weight > row->weight / LEAST_REASON &&
		    factor_of(diff_row_reason(cause)) > factor_of(reason))
			reason = diff_row_reason(cause);
	}
	if (covers(opposite, row))
		follow(row, reason);
}

/* Short waits have no stacks, and so have a row apart from the long ones of the same call. */
static bool has_twin(const struct diff_row *row)
{
	const struct diff_row *twin = row->whole ? row->whole->main_member : NULL;

	return twin && twin->is_change && twin->stack && twin->key.object == row->key.object &&
	       twin->key.call == row->key.call;
}

/* A section that got slower ranks after the change that makes up most of that. */
static void rank_section(const struct diff_rows *rows, struct diff_row *row)
{
	const struct diff_row *other;
	uint64_t weight = row->weight;

	MAP_FOR_EACH(&rows->by_key, other)
		if (other->name == row->name && other->is_change && !other->is_section &&
		    covers(other->difference, row))
			weight = MIN(weight, other->weight - 1);
	row->weight = weight;
}

void diff_changes_judge(struct diff_rows *rows, bool counts_idle)
{
	struct diff_row *row;
	size_t explained = 0;

	MAP_FOR_EACH(&rows->by_key, row)
		measure(row);
	MAP_FOR_EACH(&rows->by_key, row)
		if (!row->is_whole)
			judge_member(rows, row, counts_idle);
	MAP_FOR_EACH(&rows->by_key, row)
		if (row->main_member)
			judge_whole(rows, row);
	MAP_FOR_EACH(&rows->by_key, row)
		find_culprit(rows, row);
	MAP_FOR_EACH(&rows->by_key, row)
		if (row->is_change)
			follow(row,
			       row->stack || !has_twin(row) ? change_behind(row) : row->whole->main_member);
	MAP_FOR_EACH(&rows->by_key, row) {
		if (!row->is_change || explained++ >= MOST_EXPLAINED)
			continue;
		if (row->is_section)
			rank_section(rows, row);
		else
			find_displacer(rows, row);
		if (row->key.cause == CAUSE_RUNNING)
			diff_rows_find_stack(rows, row);
	}
}
