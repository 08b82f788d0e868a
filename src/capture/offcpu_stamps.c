#include "capture/offcpu_stamps.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/macros.h"
#include "base/units.h"
#include "capture.skel.h"
#include "stack_records.h"

/* The words are mapped a part at a time, so that they do not swell our resident memory. */
#define PART_SIZE MIB

/* A stamp from just after `now` looks old too. That only costs a stack, which the model then drops. */
void offcpu_stamps_age_words(_Atomic uint32_t *words, size_t count, uint64_t now)
{
	uint32_t oldest = OFFCPU_STAMP(now - OFFCPU_AGING_PERIOD), stamp = OFFCPU_STAMP(now);

	for (size_t i = 0; i < count; i++) {
		uint32_t word = atomic_load_explicit(&words[i], memory_order_relaxed);

		if (OFFCPU_IS_STAMP(word) && stamp - word > stamp - oldest)
			atomic_compare_exchange_strong(&words[i], &word, oldest);
	}
}

bool offcpu_stamps_age(const struct programs *programs, uint64_t now)
{
	const struct bpf_map *map = programs->skeleton->maps.offcpu_stamps;
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);

	for (size_t offset = 0; offset < size; offset += PART_SIZE) {
		size_t part = MIN(size - offset, PART_SIZE);
		void *words =
			mmap(NULL, part, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), (off_t)offset);

		if (words == MAP_FAILED)
			return false;
		offcpu_stamps_age_words(words, part / sizeof(uint32_t), now);
		munmap(words, part);
	}
	return true;
}
