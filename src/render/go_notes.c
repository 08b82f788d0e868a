#include "render/go_notes.h"

#include "base/units.h"
#include "render/findings.h"
#include "render/page.h"

enum {
	/* A smaller share of the samples is not worth a line. */
	LEAST_GC_PERCENT = 5
};

void go_notes_print(FILE *out, const struct go_time *go)
{
	struct sentence assists = { "" };

	if (!go->is_seen)
		return;
	if (go->assist_ns)
		APPEND(&assists, " For %s of that, goroutines had to help it before they could allocate.",
		       units_duration(go->assist_ns).text);
	if (go->gc_ns && percent(go->gc_ns, go->cpu_ns) >= LEAST_GC_PERCENT)
		page_print(out,
			   "Go's garbage collector took about %s, %.0f%% of the CPU time of Go's threads.%s "
			   "Allocate less, or raise GOGC.",
			   units_duration(go->gc_ns).text, percent(go->gc_ns, go->cpu_ns), assists.text);
	page_print(
		out,
		"Note: goroutine waits are not visible to the kernel. A goroutine that waits for a channel, a mutex, "
		"the network or its turn gives up its thread, so idle threads can hide that; Go's runtime/trace shows it.");
}

void go_notes_write_json(struct json *json, const struct go_time *go)
{
	if (!go->is_seen)
		return;
	json_begin_object(json, "go");
	json_uint(json, "cpu_ns", go->cpu_ns);
	json_uint(json, "gc_ns", go->gc_ns);
	json_uint(json, "gc_assist_ns", go->assist_ns);
	json_end_object(json);
}
