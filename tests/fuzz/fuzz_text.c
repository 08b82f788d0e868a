/* Any text as a duration, a size, a time, a CPU list, a name, a trigger and settings. */
#include <string.h>

#include "base/cpu_list.h"
#include "base/lines.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/trigger.h"
#include "event/time_window.h"
#include "export/store_files.h"
#include "model/cgroup_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_settings(const uint8_t *data, size_t size)
{
	SCOPED(free) char *text = calloc(1, size + 1);
	struct trigger trigger;
	struct lines lines;

	if (!text || !lines_begin(&lines, memcpy(text, data, size), size))
		return;
	for (char *line; (line = lines_next(&lines));)
		trigger_parse(setting_split(line).value, &trigger, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(free) char *text = strndup((const char *)data, size);
	struct machine_info machine = { .boottime = 5, .realtime = UINT64_C(1700000000000000000) };
	struct suggestion suggestion = { .word = text };
	struct moment moment = { 0 };
	struct window window;
	char escaped[64];
	uint64_t value;

	if (!text)
		return 0;
	units_parse_duration(text, &value, NULL);
	units_parse_size(text, &value, NULL);
	if (moment_parse(text, &moment, NULL) == 0)
		window_resolve(moment, (struct moment){ 0 }, 10, &machine, &window, NULL);
	cgroup_name_text(&(struct cgroup_aliases){ 0 }, text);
	store_parse_name(text, &(struct store_entry){ 0 });
	read_settings(data, size);
	cpu_list_contains(text, 3);
	suggestion_consider(&suggestion, "output");
	for (const char *next = text_escape(text, escaped, sizeof(escaped)); *next; next++)
		if ((unsigned char)*next < ' ')
			abort();
	return 0;
}
