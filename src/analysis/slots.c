#include "analysis/slots.h"

#include <string.h>

#include "base/macros.h"

void slots_widen(uint64_t *slots, size_t count)
{
	for (size_t i = 0; i < count / 2; i++)
		slots[i] = slots[2 * i] + slots[2 * i + 1];
	memset(slots + count / 2, 0, count / 2 * sizeof(*slots));
}

void slots_add(uint64_t *slots, uint64_t slot_ns, uint64_t from, uint64_t to)
{
	for (uint64_t slot = from / slot_ns, ns; from < to; from += ns) {
		ns = MIN(to - from, slot_ns - from % slot_ns);
		slots[slot++] += ns;
	}
}
