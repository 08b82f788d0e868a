#include "render/missing_text.h"

#include "render/page.h"

enum {
	STRETCHES_SHOWN = 3
};

struct words missing_text(const struct missing_time *missing, const struct machine_info *machine)
{
	struct words line = { "Missing: no file has the time" };
	uint64_t rest = 0;

	for (size_t i = 0; i < missing->count; i++) {
		struct window stretch = missing->items[i];

		if (i >= STRETCHES_SHOWN)
			rest += stretch.to - stretch.from;
		else
			APPEND(&line, "%s from %s to %s (%s)", i ? ", or" : "",
			       moment_text(machine_wall_time(machine, stretch.from), machine).text,
			       moment_text(machine_wall_time(machine, stretch.to), machine).text,
			       units_duration(stretch.to - stretch.from).text);
	}
	if (rest)
		APPEND(&line, ", or for %s more, in %s", units_duration(rest).text,
		       missing->count == STRETCHES_SHOWN + 1 ? "one stretch" : "later stretches");
	APPEND(&line, ".");
	return line;
}
