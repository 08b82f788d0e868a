/* Durations in bounded memory. Count, total and maximum are exact; percentiles are within 2%. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is empty. */
struct histogram {
	uint64_t count;
	uint64_t total;
	uint64_t max;
	uint64_t *counts; /* Holds `size` buckets, from number `first` on. */
	uint32_t first;
	uint32_t size;
};

/* Numbers the buckets in the order of their values. The values of one are within 3% of each other. */
uint32_t histogram_bucket(uint64_t value);

/* These two return false when out of memory. */
bool histogram_add(struct histogram *histogram, uint64_t value);
bool histogram_merge(struct histogram *sum, const struct histogram *part);

/* Returns the least value that `per_mille` of the values do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, uint32_t per_mille);

/* Returns how many values are at least 2^power and below twice that. Power 0 takes in zero. */
uint64_t histogram_octave(const struct histogram *histogram, uint32_t power);

void histogram_release(struct histogram *histogram);
