#include "base/cpu_list.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_set(const uint64_t *mask, uint32_t cpu)
{
	return mask[cpu / 64] >> cpu % 64 & 1;
}

size_t cpu_list_format(const uint64_t *mask, uint32_t cpus, char *out)
{
	char *next = out;

	*next = '\0';
	for (uint32_t cpu = 0; cpu < cpus; cpu++) {
		if (!is_set(mask, cpu))
			continue;

		uint32_t first = cpu;

		while (cpu + 1 < cpus && is_set(mask, cpu + 1))
			cpu++;
		next += sprintf(next, next == out ? "%u" : ",%u", first);
		if (cpu > first)
			next += sprintf(next, "-%u", cpu);
	}
	return (size_t)(next - out);
}

bool cpu_list_contains(const char *list, uint32_t cpu)
{
	for (char *end;; list = end + 1) {
		unsigned long first = strtoul(list, &end, 10);

		if (end == list)
			return false;

		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		if (first <= cpu && cpu <= last)
			return true;
		if (*end != ',')
			return false;
	}
}
