#include "cli/event_flags.h"

#include <string.h>

#include "base/text.h"
#include "cli/ui.h"
#include "event/stack.h"
#include "ftrace/choice.h"

bool event_flags_add_event(const struct flag *flag, char *patterns, void *target)
{
	struct event_flags *event_flags = target;

	if (!patterns[strspn(patterns, ", ")]) {
		ui_error("-e needs an event or a preset; 'schedscope list' shows them");
		return false;
	}
	return flag_was_kept(string_list_add(&event_flags->config.events, "%s", patterns));
}

/* As in perf, a second filter narrows the first. */
static bool add_filter(const struct flag *flag, char *filter, void *target)
{
	struct string_list *events = target;

	if (!events->count) {
		ui_error(
			"--filter applies to the -e before it, such as -e block/block_rq_issue --filter 'bytes > 4096'");
		return false;
	}

	SCOPED(free) char *entry = MOVE(events->items[events->count - 1]);
	const char *first = strstr(entry, FILTER_KEYWORD);

	events->count--;
	if (!first)
		return flag_was_kept(string_list_add(events, "%s" FILTER_KEYWORD "%s", entry, filter));
	first += strlen(FILTER_KEYWORD);
	return flag_was_kept(
		string_list_add(events, "%.*s(%s) && (%s)", (int)(first - entry), entry, first, filter));
}

static const char *stack_kind_at(size_t index)
{
	return index < STACK_KIND_COUNT ? stack_kind_names[index] : NULL;
}

static bool add_stacks(const struct flag *flag, char *kinds, void *target)
{
	size_t kind = 0;

	for (char *word; (word = strsep(&kinds, ","));) {
		if (!flag_choice(flag, text_trim(word), &kind))
			return false;
		*(uint64_t *)target |= 1U << kind;
	}
	return true;
}

static bool read_min_block(const struct flag *flag, char *value, void *target)
{
	uint64_t *ns = target;

	if (!flag_duration(flag, value, 0, UINT64_MAX, ns))
		return false;
	*ns = MAX(*ns, 1); /* Zero would mean the default. */
	if (*ns > SCHEDSCOPE_CAPTURE_MAX_MIN_BLOCK)
		ui_error("--min-block must be at most a minute");
	return *ns <= SCHEDSCOPE_CAPTURE_MAX_MIN_BLOCK;
}

static bool keep_config_path(const struct flag *flag, char *path, void *target)
{
	if (!*(const char **)target)
		return flag_keep_text(flag, path, target);
	ui_error("-c can be given once; join the configs with cat, and pipe them to -c -");
	return false;
}

#define FLAG_REQUEST struct event_flags

const struct flag source_flags[] = {
	{ "event", 'e', "EVENTS",
	  "tracepoints: GROUP/NAME, globs, lists, !EXCLUDED, or the presets irq,\n"
	  "syscalls, block, net, memory, power, workqueue and signals; see\n"
	  "'schedscope list'",
	  .parse = event_flags_add_event, .repeats = true },
	{ "filter", 0, "EXPR", "on the fields of the -e before it: 'bytes > 4096 && comm ~ \"redis*\"'",
	  TO_MEMBER(add_filter, struct string_list, config.events), .repeats = true },
	{ "poll", 0, "COUNTERS",
	  "cpu, meminfo, vmstat, pressure, process-memory; each second, or as in\n"
	  "meminfo/MemFree@100ms",
	  AS_TEXTS(config.counters) },
	{ "stacks", 0, "KINDS",
	  "cpu (also -g): what runs; offcpu: where threads block; waker: what ends that",
	  TO_MEMBER(add_stacks, uint64_t, stacks), .choices = stack_kind_at, .repeats = true },
	{ "call-stacks", 'g', AS_BITS(stacks, SCHEDSCOPE_STACKS_CPU) },
	{ "frequency", 'F', "HZ", "of cpu stacks (99)",
	  AS_NUMBER(frequency, 1, SCHEDSCOPE_CAPTURE_MAX_FREQUENCY) },
	{ "min-block", 0, "DURATION", "the shortest sleep that gets its facts, and stacks (1ms)",
	  TO_MEMBER(read_min_block, uint64_t, min_block) },
	{ "flows", 0, NULL, "draw arrows from wakeups, forks, work, block requests and signals",
	  AS_BITS(capture_flags, SCHEDSCOPE_CAPTURE_FLOWS) },
	{ "probe", 0, "SPEC",
	  "make each call a section: FILE:FUNCTION, usdt:FILE:PROVIDER:NAME or\n"
	  "kernel:FUNCTION, with globs; add ,arg1:str ,arg2:int or ,ret to keep\n"
	  "values. Repeatable; see 'schedscope list --probes FILE'",
	  AS_TEXTS(probes) },
	{ "probe-budget", 0, "CALLS", "detach a probe with more calls a second (100000)",
	  AS_NUMBER(probe_budget, 1, INT32_MAX) },
	{ "config", 'c', "FILE", "a Perfetto text config, or - for stdin",
	  TO_MEMBER(keep_config_path, const char *, config_path), .repeats = true },
	{ 0 },
};

const struct flag task_filter_flags[] = {
	{ "pid", 'p', "PID", AS_THE_NEXT, AS_IDS(pids) },
	{ "tid", 0, "TID", AS_THE_NEXT, AS_IDS(tids) },
	{ "comm", 0, "GLOB", AS_THE_NEXT, AS_TEXTS(comms) },
	{ "cgroup", 0, "PATH", "repeatable; any of them chooses", AS_TEXTS(cgroups) },
	{ 0 },
};

const struct flag hide_others_flag[] = {
	{ "hide-others", 0, NULL, "also leave other tasks' switches out, and draw their time as [filtered]",
	  AS_BITS(capture_flags, SCHEDSCOPE_CAPTURE_HIDE_OTHERS) },
	{ 0 },
};

static bool load_config(struct config *config, const char *path)
{
	struct schedscope_error err;
	const char *warning;

	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		ui_say("Reading the config from the terminal; end it with Ctrl-D.");
	if (config_load(config, path, &err) < 0) {
		ui_error("%s", err.message);
		return false;
	}
	for (size_t i = 0; (warning = warnings_at(&config->warnings, i)); i++)
		ui_warn("%s", warning);
	return true;
}

static bool chooses_tasks(const struct schedscope_capture_options *options)
{
	return options->pids || options->tids || options->comms || options->cgroups ||
	       options->flags & SCHEDSCOPE_CAPTURE_ONLY_CHILDREN;
}

/* Flags that choose tasks override the config's scope. */
void event_flags_choose_tasks(const struct event_flags *event_flags,
			      struct schedscope_capture_options *options)
{
	const struct config *config = &event_flags->config;

	options->pids = event_flags->pids.items;
	options->tids = event_flags->tids.items;
	options->comms = (const char *const *)event_flags->comms.items;
	options->cgroups = (const char *const *)event_flags->cgroups.items;
	if (chooses_tasks(options))
		return;
	options->pids = config->pids;
	options->comms = (const char *const *)config->comms.items;
	if (chooses_tasks(options) && (options->events || options->counters))
		ui_warn("the scope of linux.perf chooses tasks as -p and --comm do, so it also limits tracepoints and "
			"process-memory. Every task's switches are still recorded.");
}

bool event_flags_finish(struct event_flags *event_flags, struct schedscope_capture_options *options)
{
	struct config *config = &event_flags->config;

	if (event_flags->config_path && !load_config(config, event_flags->config_path))
		return false;
	options->flags |= event_flags->capture_flags;
	options->duration_ns = options->duration_ns ? options->duration_ns : config->duration_ns;
	options->buffer_bytes = options->buffer_bytes ? options->buffer_bytes : config->buffer_bytes;
	options->size_limit = options->size_limit ? options->size_limit : config->size_limit;
	options->events = (const char *const *)config->events.items;
	options->counters = (const char *const *)config->counters.items;
	options->frequency = event_flags->frequency ? (uint32_t)event_flags->frequency : config->frequency;
	options->min_block_ns = event_flags->min_block;
	options->probes = (const char *const *)event_flags->probes.items;
	options->probe_budget = (uint64_t)event_flags->probe_budget;
	/* As in perf, a frequency asks for samples. */
	options->stacks = (uint32_t)event_flags->stacks | (options->frequency ? SCHEDSCOPE_STACKS_CPU : 0);
	event_flags_choose_tasks(event_flags, options);

	bool chooses = chooses_tasks(options);
	uint64_t narrowed =
		SCHEDSCOPE_CAPTURE_HIDE_OTHERS | SCHEDSCOPE_CAPTURE_FLOWS | SCHEDSCOPE_CAPTURE_CMDLINE;

	if (!chooses && options->flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS) {
		ui_error(
			"--hide-others needs tasks to show; choose them with -p, --tid, --comm, --cgroup or --only-cmd");
		return false;
	}
	if (chooses && !options->stacks && !options->events && !options->counters && !options->probes &&
	    !(options->flags & narrowed))
		ui_warn("choosing tasks limits -e events, stacks, sections and the objects of sleeps. Every task's switches are still recorded, since the culprit "
			"is someone else, unless you add --hide-others.");
	return true;
}

void event_flags_release(struct event_flags *event_flags)
{
	config_release(&event_flags->config);
	free(event_flags->pids.items);
	free(event_flags->tids.items);
	string_list_release(&event_flags->comms);
	string_list_release(&event_flags->probes);
	string_list_release(&event_flags->cgroups);
}
