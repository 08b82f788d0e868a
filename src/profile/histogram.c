#include "profile/histogram.h"

#include <string.h>

#include "base/macros.h"

/* Each doubling is split into 32 buckets. Below 64, a bucket is one value. */
enum {
	SPLIT_BITS = 5,
	SPLIT = 1 << SPLIT_BITS
};

uint32_t histogram_bucket(uint64_t value)
{
	uint32_t shift = (uint32_t)(63 - SPLIT_BITS - __builtin_clzll(value | SPLIT));

	return shift * SPLIT + (uint32_t)(value >> shift);
}

static uint64_t middle_of(uint32_t bucket)
{
	uint32_t shift = bucket < 2 * SPLIT ? 0 : bucket / SPLIT - 1;

	return ((uint64_t)(bucket - shift * SPLIT) << shift) + (UINT64_C(1) << shift) / 2;
}

/* Widens the histogram to hold the buckets from `first` up to `end`. */
static bool cover(struct histogram *histogram, uint32_t first, uint32_t end)
{
	if (histogram->size) {
		first = MIN(first, histogram->first);
		end = MAX(end, histogram->first + histogram->size);
	}
	if (end - first == histogram->size)
		return true;

	uint64_t *counts = calloc(end - first, sizeof(*counts));

	if (!counts)
		return false;
	if (histogram->size)
		memcpy(counts + (histogram->first - first), histogram->counts,
		       histogram->size * sizeof(*counts));
	free(histogram->counts);
	histogram->counts = counts;
	histogram->first = first;
	histogram->size = end - first;
	return true;
}

bool histogram_add(struct histogram *histogram, uint64_t value)
{
	uint32_t bucket = histogram_bucket(value);

	if (bucket - histogram->first >= histogram->size && !cover(histogram, bucket, bucket + 1))
		return false;
	histogram->counts[bucket - histogram->first]++;
	histogram->count++;
	histogram->total += value;
	histogram->max = MAX(histogram->max, value);
	return true;
}

bool histogram_merge(struct histogram *sum, const struct histogram *part)
{
	if (part->size && !cover(sum, part->first, part->first + part->size))
		return false;
	for (uint32_t i = 0; i < part->size; i++)
		sum->counts[part->first - sum->first + i] += part->counts[i];
	sum->count += part->count;
	sum->total += part->total;
	sum->max = MAX(sum->max, part->max);
	return true;
}

uint64_t histogram_percentile(const struct histogram *histogram, uint32_t per_mille)
{
	uint64_t rank = howmany(histogram->count * per_mille, 1000), seen = 0;

	for (uint32_t i = 0; i < histogram->size && rank < histogram->count; i++) {
		seen += histogram->counts[i];
		if (seen >= rank)
			return MIN(middle_of(histogram->first + i), histogram->max);
	}
	return histogram->max;
}

uint64_t histogram_octave(const struct histogram *histogram, uint32_t power)
{
	uint32_t first = power ? histogram_bucket(UINT64_C(1) << power) : 0,
		 last = histogram_bucket((UINT64_C(2) << power) - 1);
	uint64_t count = 0;

	for (uint32_t i = MAX(first, histogram->first); i <= last && i - histogram->first < histogram->size;
	     i++)
		count += histogram->counts[i - histogram->first];
	return count;
}

void histogram_release(struct histogram *histogram)
{
	free(histogram->counts);
	*histogram = (struct histogram){ 0 };
}
