#include "cli/event_flags.h"

#include <string.h>

#include "base/text.h"
#include "cli/ui.h"
#include "event/stack.h"
#include "ftrace/choice.h"

static bool kept(bool succeeded)
{
	if (!succeeded)
		ui_error("out of memory");
	return succeeded;
}

bool event_flags_add_event(struct event_flag_table *event_flags, const char *patterns)
{
	if (!patterns[strspn(patterns, ", ")]) {
		ui_error("-e needs an event or a preset; 'schedscope list' shows them");
		return false;
	}
	return kept(string_list_add(&event_flags->config.events, "%s", patterns));
}

/* As in perf, a second filter narrows the first. */
static bool add_filter(struct event_flag_table *event_flags, const char *filter)
{
	struct string_list *events = &event_flags->config.events;

	if (!events->count) {
		ui_error(
			"--filter applies to the -e before it, such as -e block/block_rq_issue --filter 'bytes > 4096'");
		return false;
	}

	SCOPED(free) char *entry = MOVE(events->items[events->count - 1]);
	const char *first = strstr(entry, FILTER_KEYWORD);

	events->count--;
	if (!first)
		return kept(string_list_add(events, "%s" FILTER_KEYWORD "%s", entry, filter));
	first += strlen(FILTER_KEYWORD);
	return kept(string_list_add(events, "%.*s(%s) && (%s)", (int)(first - entry), entry, first, filter));
}

static bool add_stacks(struct event_flag_table *event_flags)
{
	size_t kind = 0;

	for (char *rest = optarg, *word; (word = strsep(&rest, ","));) {
		if (!flags_choice("stacks", text_trim(word), stack_kind_names, STACK_KIND_COUNT, &kind))
			return false;
		event_flags->stacks |= 1U << kind;
	}
	return true;
}

static bool read_frequency(const struct flags *flags, int32_t *frequency)
{
	if (!flags_number(flags, 1, frequency))
		return false;
	if (*frequency > SCHEDSCOPE_CAPTURE_MAX_FREQUENCY)
		ui_error("--frequency must be at most %d", SCHEDSCOPE_CAPTURE_MAX_FREQUENCY);
	return *frequency <= SCHEDSCOPE_CAPTURE_MAX_FREQUENCY;
}

static bool read_min_block(const struct flags *flags, uint64_t *ns)
{
	if (!flags_duration(flags, ns))
		return false;
	*ns = MAX(*ns, 1); /* Zero would mean the default. */
	if (*ns > SCHEDSCOPE_CAPTURE_MAX_MIN_BLOCK)
		ui_error("--min-block must be at most a minute");
	return *ns <= SCHEDSCOPE_CAPTURE_MAX_MIN_BLOCK;
}

bool event_flags_apply_flag(struct event_flag_table *event_flags, const struct flags *flags, int flag)
{
	switch (flag) {
	case 'e':
		return event_flags_add_event(event_flags, optarg);
	case FLAG_FILTER:
		return add_filter(event_flags, optarg);
	case 'c':
		if (event_flags->config_path)
			ui_error("-c can be given once; join the configs with cat, and pipe them to -c -");
		return !event_flags->config_path && (event_flags->config_path = optarg);
	case FLAG_POLL:
		return kept(string_list_add(&event_flags->config.counters, "%s", optarg));
	case FLAG_STACKS:
		return add_stacks(event_flags);
	case 'g':
		event_flags->stacks |= SCHEDSCOPE_STACKS_CPU;
		return true;
	case 'F':
		return read_frequency(flags, &event_flags->frequency);
	case FLAG_MIN_BLOCK:
		return read_min_block(flags, &event_flags->min_block);
	case 'p':
		return flags_ids(flags, &event_flags->pids);
	case FLAG_CHOOSE_TID:
		return flags_ids(flags, &event_flags->tids);
	case FLAG_CHOOSE_COMM:
		return kept(string_list_add(&event_flags->comms, "%s", optarg));
	case FLAG_CHOOSE_CGROUP:
		return kept(string_list_add(&event_flags->cgroups, "%s", optarg));
	default:
		event_flags->capture_flags |= flag == FLAG_FLOWS ? SCHEDSCOPE_CAPTURE_FLOWS : 0;
		event_flags->capture_flags |= flag == FLAG_HIDE_OTHERS ? SCHEDSCOPE_CAPTURE_HIDE_OTHERS : 0;
		return flag != FLAGS_ERROR;
	}
}

static bool load_config(struct config *config, const char *path)
{
	struct schedscope_error err;
	const char *warning;

	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		ui_say("Reading the config from the terminal; end it with Ctrl-D.");
	if (config_load(config, path, &err) < 0)
		return !ui_fail(&err);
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
static void choose_tasks(const struct event_flag_table *event_flags,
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

bool event_flags_finish(struct event_flag_table *event_flags, struct schedscope_capture_options *options)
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
	/* As in perf, a frequency asks for samples. */
	options->stacks = event_flags->stacks | (options->frequency ? SCHEDSCOPE_STACKS_CPU : 0);
	choose_tasks(event_flags, options);

	bool chooses = chooses_tasks(options);
	uint64_t narrowed =
		SCHEDSCOPE_CAPTURE_HIDE_OTHERS | SCHEDSCOPE_CAPTURE_FLOWS | SCHEDSCOPE_CAPTURE_CMDLINE;

	if (!chooses && options->flags & SCHEDSCOPE_CAPTURE_HIDE_OTHERS) {
		ui_error(
			"--hide-others needs tasks to show; choose them with -p, --tid, --comm, --cgroup or --only-cmd");
		return false;
	}
	if (options->min_block_ns && options->stacks <= SCHEDSCOPE_STACKS_CPU) {
		ui_error("--min-block goes with --stacks offcpu or --stacks waker");
		return false;
	}
	if (chooses && !options->stacks && !options->events && !options->counters &&
	    !(options->flags & narrowed))
		ui_warn("choosing tasks limits -e events and stacks. Every task's switches are still recorded, since the culprit "
			"is someone else, unless you add --hide-others.");
	return true;
}

void event_flags_release(struct event_flag_table *event_flags)
{
	config_release(&event_flags->config);
	free(event_flags->pids.items);
	free(event_flags->tids.items);
	string_list_release(&event_flags->comms);
	string_list_release(&event_flags->cgroups);
}
