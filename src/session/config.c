#include "session/config.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include <schedscope/capture.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/poller.h"
#include "event/syscalls.h"
#include "ftrace/choice.h"
#include "session/pbtxt.h"

#define LARGEST_CONFIG MIB

enum {
	PERFETTO_DEFAULT_FREQUENCY = 10
};

/* What one perf_event_config says, beside its targets. */
struct sampler {
	uint32_t frequency;
	bool wants_stacks;
	const struct pbtxt_node *obstacle; /* This setting asks for fewer or other stacks than we can take. */
};

struct config_reader {
	struct config *config;
	const char *name;
	struct pbtxt tree;
	struct string_pool warned; /* Holds the names that have been warned of. */
	const struct pbtxt_node *block;
	struct sampler sampler; /* The perf_event_config that is being read. */
	bool samples_everyone;
	struct schedscope_error *err;
};

/*
 * A setting with neither a function nor children is accepted and ignored: it asks for what we always do, or
 * tunes what we do not have.
 */
struct setting {
	const char *key;
	int (*apply)(struct config_reader *reader, const struct pbtxt_node *node);
	const struct setting *children;
};

static int mistake(const struct config_reader *reader, const struct pbtxt_node *node, const char *problem)
{
	return error_set(reader->err, -EINVAL, "%s:%u:%u: %s %s", reader->name, node->line, node->column,
			 node->key, problem);
}

static int warn_once(struct config_reader *reader, const struct pbtxt_node *node, const char *what,
		     const char *meant)
{
	size_t count = reader->warned.count;

	if (string_pool_intern(&reader->warned, what, strlen(what)) <= count)
		return 0;
	warnings_add(&reader->config->warnings, "%s:%u: %.100s is not supported, and is ignored%s%s%s",
		     reader->name, node->line, what, meant ? "; did you mean " : "", meant ? meant : "",
		     meant ? "?" : "");
	return 0;
}

static int read_number(const struct config_reader *reader, const struct pbtxt_node *node, uint64_t unit,
		       uint64_t *out)
{
	char *end;

	errno = 0;
	*out = strtoull(node->value, &end, 0);
	if (!isdigit((unsigned char)*node->value) || *end)
		return mistake(reader, node, "needs a whole number, with no sign or unit");
	return errno || __builtin_mul_overflow(*out, unit, out) ? mistake(reader, node, "is too large") : 0;
}

static int added(const struct config_reader *reader, bool succeeded)
{
	return succeeded ? 0 : error_no_memory(reader->err);
}

static int set_duration(struct config_reader *reader, const struct pbtxt_node *node)
{
	return read_number(reader, node, NS_PER_MS, &reader->config->duration_ns);
}

static int set_size_limit(struct config_reader *reader, const struct pbtxt_node *node)
{
	uint64_t *limit = &reader->config->size_limit;
	int rc = read_number(reader, node, 1, limit);

	return rc == 0 && *limit && *limit < SCHEDSCOPE_CAPTURE_MIN_SIZE_LIMIT
		       ? mistake(reader, node, "must be at least 65536")
		       : rc;
}

static int set_output(struct config_reader *reader, const struct pbtxt_node *node)
{
	free(reader->config->output_path);
	return added(reader, (reader->config->output_path = strdup(node->value)));
}

/* Perfetto's size is for each CPU. Ours is shared by three rings, so it takes more for the same room. */
static int set_buffer(struct config_reader *reader, const struct pbtxt_node *node)
{
	uint64_t bytes, cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	int rc = read_number(reader, node, KIB, &bytes);

	if (rc == 0 && bytes > MIB)
		reader->config->buffer_bytes = MIN(MAX(MIN(bytes, GIB) * cpus, 8 * MIB) * 5 / 2, GIB);
	return rc;
}

/* Configs are written for many kernels, so an event that this one lacks is no error. */
static int add_event(struct config_reader *reader, const struct pbtxt_node *node)
{
	/* Beside a list of system calls, the raw_syscalls events only switch that list on. */
	if (text_starts_with(node->value, "raw_syscalls/") &&
	    pbtxt_find(&reader->tree, reader->block, "syscall_events"))
		return 0;
	return added(reader, string_list_add(&reader->config->events, "+%s", node->value));
}

static int add_syscall(struct config_reader *reader, const struct pbtxt_node *node)
{
	struct string_list *events = &reader->config->events;
	int number = syscall_number(node->value);

	if (strcmp(node->value, "*") == 0)
		return added(reader, string_list_add(events, "syscalls"));
	if (number < 0)
		return warn_once(reader, node, node->value, NULL);
	return added(reader, string_list_add(events, "syscalls" FILTER_KEYWORD "id == %d", number));
}

/* Returns the name in /proc of a counter such as MEMINFO_MEM_FREE, or NULL. */
static const char *counter_name(const char *const *keys, const char *value)
{
	static const struct {
		const char *theirs;
		const char *ours;
	} odd[] = { { "MEMINFO_SLAB_RECLAIMABLE", "SReclaimable" },
		    { "MEMINFO_SLAB_UNRECLAIMABLE", "SUnreclaim" },
		    { "MEMINFO_COMMITED_AS", "Committed_AS" } };
	const char *name = strchrnul(value, '_');
	size_t key = counter_key(keys, name, strlen(name));

	for (size_t i = 0; i < ARRAY_SIZE(odd); i++)
		if (keys == meminfo_keys && strcmp(value, odd[i].theirs) == 0)
			return odd[i].ours;
	return key ? keys[key - 1] : NULL;
}

/*
 * Polls a group at the period that a node gives. If the group has keys, the block may list the counters that
 * it wants.
 */
static int poll_group(struct config_reader *reader, const struct pbtxt_node *period, const char *source,
		      const char *list_key, const char *const *keys)
{
	struct string_list *counters = &reader->config->counters;
	uint64_t ns;
	int rc = read_number(reader, period, NS_PER_MS, &ns);

	if (rc < 0 || !ns)
		return rc;
	if (ns > POLL_LONGEST_PERIOD)
		return mistake(reader, period, "must be at most a day");
	if (ns < POLL_SHORTEST_PERIOD)
		warnings_add(&reader->config->warnings, "%s:%u: %s is raised to the shortest period, 10 ms",
			     reader->name, period->line, period->key);
	ns = MAX(ns, POLL_SHORTEST_PERIOD);
	if (!keys || !pbtxt_find(&reader->tree, reader->block, list_key))
		return added(reader, string_list_add(counters, "%s@%" PRIu64 "ns", source, ns));
	PBTXT_FOR_EACH(&reader->tree, reader->block, node) {
		if (rc < 0 || !node->value || strcmp(node->key, list_key) != 0)
			continue;

		const char *name = counter_name(keys, node->value);

		rc = name ? added(reader, string_list_add(counters, "%s/%s@%" PRIu64 "ns", source, name, ns))
			  : warn_once(reader, node, node->value, NULL);
	}
	return rc;
}

static int poll_cpu(struct config_reader *reader, const struct pbtxt_node *node)
{
	return poll_group(reader, node, "cpu", NULL, NULL);
}

static int poll_meminfo(struct config_reader *reader, const struct pbtxt_node *node)
{
	return poll_group(reader, node, "meminfo", "meminfo_counters", meminfo_keys);
}

static int poll_vmstat(struct config_reader *reader, const struct pbtxt_node *node)
{
	return poll_group(reader, node, "vmstat", "vmstat_counters", vmstat_keys);
}

static int poll_pressure(struct config_reader *reader, const struct pbtxt_node *node)
{
	return poll_group(reader, node, "pressure", NULL, NULL);
}

static int poll_processes(struct config_reader *reader, const struct pbtxt_node *node)
{
	return poll_group(reader, node, "process-memory", NULL, NULL);
}

static int check_stat_counter(struct config_reader *reader, const struct pbtxt_node *node)
{
	bool is_polled =
		strcmp(node->value, "STAT_CPU_TIMES") == 0 || strcmp(node->value, "STAT_FORK_COUNT") == 0;

	return is_polled ? 0 : warn_once(reader, node, node->value, NULL);
}

static int set_frequency(struct config_reader *reader, const struct pbtxt_node *node)
{
	uint64_t frequency;
	int rc = read_number(reader, node, 1, &frequency);

	if (rc == 0 && (!frequency || frequency > SCHEDSCOPE_CAPTURE_MAX_FREQUENCY))
		return mistake(reader, node, "must be from 1 to 10000");
	reader->sampler.frequency = (uint32_t)frequency;
	return rc;
}

static int forbid_stacks(struct config_reader *reader, const struct pbtxt_node *node)
{
	reader->sampler.obstacle = node;
	return 0;
}

static int check_sampling_counter(struct config_reader *reader, const struct pbtxt_node *node)
{
	bool is_time = strcmp(node->value, "SW_CPU_CLOCK") == 0 ||
		       strcmp(node->value, "SW_TASK_CLOCK") == 0 || strcmp(node->value, "HW_CPU_CYCLES") == 0;

	return is_time ? 0 : forbid_stacks(reader, node);
}

static int check_user_frames(struct config_reader *reader, const struct pbtxt_node *node)
{
	bool skips = strcmp(node->value, "UNWIND_SKIP") == 0 || strcmp(node->value, "1") == 0;

	return skips ? forbid_stacks(reader, node) : 0;
}

/* Configs from before callstack_sampling asked for stacks this way. */
static int set_all_cpus(struct config_reader *reader, const struct pbtxt_node *node)
{
	reader->sampler.wants_stacks |= *node->value && strchr("tT1", *node->value);
	return 0;
}

static int add_target_pid(struct config_reader *reader, const struct pbtxt_node *node)
{
	struct config *config = reader->config;
	uint64_t pid;
	int rc = read_number(reader, node, 1, &pid);

	if (rc < 0)
		return rc;
	if (!pid || pid > INT32_MAX)
		return mistake(reader, node, "is not a process id");
	if (!ARRAY_RESERVE(config->pids, config->pid_capacity, config->pid_count + 2))
		return error_no_memory(reader->err);
	config->pids[config->pid_count++] = (int32_t)pid;
	return 0;
}

/* A process is named after its program's file, without the directory. */
static int add_target_name(struct config_reader *reader, const struct pbtxt_node *node)
{
	const char *name = basename(node->value);

	if (!*name)
		return mistake(reader, node, "needs a program's name");
	/* Without its directory, this pattern would match every task. */
	if (name > node->value && !name[strspn(name, "*")])
		return forbid_stacks(reader, node);
	return added(reader, string_list_add(&reader->config->comms, "%s", name));
}

static const struct setting other_event_settings[] = {
	{ "name", forbid_stacks, NULL },
	{ "type", forbid_stacks, NULL },
	{ "config", forbid_stacks, NULL },
	{ .key = "filter" },
	{ 0 },
};

static const struct setting timebase_settings[] = {
	{ "frequency", set_frequency, NULL },
	{ "counter", check_sampling_counter, NULL },
	{ "tracepoint", NULL, other_event_settings },
	{ "raw_event", NULL, other_event_settings },
	{ .key = "timestamp_clock" },
	{ 0 },
};

// clang-format off
#define TARGET_SETTINGS                              \
	{ "target_pid", add_target_pid, NULL },      \
	{ "target_cmdline", add_target_name, NULL }, \
	{ "exclude_pid", forbid_stacks, NULL },      \
	{ "exclude_cmdline", forbid_stacks, NULL },  \
	{ "additional_cmdline_count", forbid_stacks, NULL }
// clang-format on

static const struct setting scope_settings[] = {
	TARGET_SETTINGS,
	{ "process_shard_count", forbid_stacks, NULL },
	{ 0 },
};

static const struct setting callstack_settings[] = {
	{ "scope", NULL, scope_settings },
	{ "user_frames", check_user_frames, NULL },
	{ .key = "kernel_frames" },
	{ 0 },
};

static const struct setting perf_settings[] = {
	{ "timebase", NULL, timebase_settings },
	{ "callstack_sampling", NULL, callstack_settings },
	{ "sampling_frequency", set_frequency, NULL },
	{ "all_cpus", set_all_cpus, NULL },
	TARGET_SETTINGS,
	{ .key = "kernel_frames" },
	{ .key = "ring_buffer_pages" },
	{ .key = "ring_buffer_read_period_ms" },
	{ 0 },
};

static const struct setting ftrace_settings[] = {
	{ "ftrace_events", add_event, NULL },
	{ "syscall_events", add_syscall, NULL },
	{ "buffer_size_kb", set_buffer, NULL },
	{ .key = "buffer_size_lower_bound" },
	{ .key = "drain_period_ms" },
	{ .key = "drain_buffer_percent" },
	{ .key = "compact_sched" },
	{ .key = "symbolize_ksyms" },
	{ .key = "ksyms_mem_policy" },
	{ 0 },
};

static const struct setting sys_stats_settings[] = {
	{ "meminfo_period_ms", poll_meminfo, NULL },
	{ "vmstat_period_ms", poll_vmstat, NULL },
	{ "stat_period_ms", poll_cpu, NULL },
	{ "psi_period_ms", poll_pressure, NULL },
	{ "stat_counters", check_stat_counter, NULL },
	{ .key = "meminfo_counters" },
	{ .key = "vmstat_counters" },
	{ 0 },
};

static const struct setting process_stats_settings[] = {
	{ "proc_stats_poll_ms", poll_processes, NULL },
	{ .key = "scan_all_processes_on_start" },
	{ .key = "record_thread_names" },
	{ .key = "proc_stats_cache_ttl_ms" },
	{ 0 },
};

static const struct setting source_settings[] = {
	{ "ftrace_config", NULL, ftrace_settings },
	{ "sys_stats_config", NULL, sys_stats_settings },
	{ "process_stats_config", NULL, process_stats_settings },
	{ "perf_event_config", NULL, perf_settings },
	{ .key = "name" },
	{ .key = "target_buffer" },
	{ 0 },
};

static const struct setting data_source_settings[] = { { "config", NULL, source_settings }, { 0 } };

static const struct setting trace_settings[] = {
	{ "data_sources", NULL, data_source_settings },
	{ "duration_ms", set_duration, NULL },
	{ "max_file_size_bytes", set_size_limit, NULL },
	{ "output_path", set_output, NULL },
	{ .key = "buffers" },
	{ .key = "write_into_file" },
	{ .key = "file_write_period_ms" },
	{ .key = "flush_period_ms" },
	{ .key = "flush_timeout_ms" },
	{ .key = "incremental_state_config" },
	{ .key = "compression_type" },
	{ 0 },
};

/* Returns the name of a data source's block, if it is not one of ours. */
static const struct pbtxt_node *foreign_source(const struct config_reader *reader,
					       const struct pbtxt_node *block)
{
	static const char *const ours[] = { "linux.ftrace", "linux.sys_stats", "linux.process_stats",
					    "linux.system_info", "linux.perf" };
	const struct pbtxt_node *name = pbtxt_find(&reader->tree, block, "name");

	for (size_t i = 0; name && i < ARRAY_SIZE(ours); i++)
		if (strcmp(name->value, ours[i]) == 0)
			return NULL;
	return name;
}

static void keep_targets(struct config *config, size_t pids, size_t comms)
{
	while (config->pid_count > pids)
		config->pids[--config->pid_count] = 0;
	if (!pids) {
		free(MOVE(config->pids));
		config->pid_capacity = 0;
	}
	while (config->comms.count > comms) {
		config->comms.count--;
		free(MOVE(config->comms.items[config->comms.count]));
	}
	if (!comms) {
		string_list_release(&config->comms);
		config->comms = (struct string_list){ 0 };
	}
}

// NOLINTBEGIN(misc-no-recursion): as deep as the tables above.
static int apply_block(struct config_reader *reader, const struct pbtxt_node *block,
		       const struct setting *settings);

/* Stacks can hold secrets, so we take none rather than some that the config rules out. */
static int apply_sampler(struct config_reader *reader, const struct pbtxt_node *block)
{
	struct config *config = reader->config;
	struct sampler *sampler = &reader->sampler;
	size_t pids = config->pid_count, comms = config->comms.count;

	*sampler = (struct sampler){ .frequency = PERFETTO_DEFAULT_FREQUENCY };

	int rc = apply_block(reader, block, perf_settings);

	if (!sampler->wants_stacks)
		warnings_add(
			&config->warnings,
			"%s:%u: linux.perf is ignored: it has no callstack_sampling, and counters alone are not supported",
			reader->name, block->line);
	else if (sampler->obstacle)
		warnings_add(
			&config->warnings,
			"%s:%u: linux.perf is ignored, since %s: %.100s is not supported; take stacks with -g, and -p or --comm",
			reader->name, sampler->obstacle->line, sampler->obstacle->key,
			sampler->obstacle->value);
	if (!sampler->wants_stacks || sampler->obstacle) {
		keep_targets(config, pids, comms);
		return rc;
	}
	config->frequency = MAX(config->frequency, sampler->frequency);
	reader->samples_everyone |= config->pid_count == pids && config->comms.count == comms;
	if (reader->samples_everyone)
		keep_targets(config, 0, 0);
	return rc;
}

static int apply_block(struct config_reader *reader, const struct pbtxt_node *block,
		       const struct setting *settings)
{
	const struct pbtxt_node *foreign = settings == source_settings ? foreign_source(reader, block) : NULL;
	int rc = 0;

	if (foreign)
		return warn_once(reader, foreign, foreign->value, NULL);
	reader->sampler.wants_stacks |= settings == callstack_settings;
	PBTXT_FOR_EACH(&reader->tree, block, node) {
		struct suggestion suggestion = { .word = node->key };
		const struct setting *setting = settings;

		while (setting->key && strcmp(setting->key, node->key) != 0)
			setting++;
		for (const struct setting *other = settings; !setting->key && other->key; other++)
			suggestion_consider(&suggestion, other->key);
		reader->block = block;
		if (!setting->key)
			rc = warn_once(reader, node, node->key,
				       suggestion.distance <= 2 ? suggestion.best : NULL);
		else if (setting->apply)
			rc = node->value ? setting->apply(reader, node)
					 : mistake(reader, node, "needs a value, not a block");
		else if (setting->children && node->value)
			rc = mistake(reader, node, "needs a block in { }");
		else if (setting->children)
			rc = setting->children == perf_settings
				     ? apply_sampler(reader, node)
				     : apply_block(reader, node, setting->children);
		if (rc < 0)
			break;
	}
	return rc;
}
// NOLINTEND(misc-no-recursion)

int config_parse(struct config *config, const char *name, const char *text, struct schedscope_error *err)
{
	struct config_reader reader = { .config = config, .name = name, .err = err };
	struct schedscope_error syntax;
	int rc = pbtxt_parse(&reader.tree, text, &syntax);

	if (rc < 0)
		rc = error_set(err, rc, "%s:%s", name, syntax.message);
	else if (reader.tree.count == 1)
		rc = error_set(err, -EINVAL,
			       "%s has no settings; without a config, the scheduler is recorded", name);
	else
		rc = apply_block(&reader, reader.tree.nodes, trace_settings);
	pbtxt_release(&reader.tree);
	string_pool_release(&reader.warned);
	return rc;
}

int config_load(struct config *config, const char *path, struct schedscope_error *err)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = is_stdin ? "standard input" : path;
	SCOPED(free) char *text = NULL;
	ssize_t size = is_stdin ? file_read(STDIN_FILENO, LARGEST_CONFIG, &text)
				: file_read_at(AT_FDCWD, path, LARGEST_CONFIG, &text);

	if (size == -EFBIG)
		return error_set(err, -EFBIG, "%s is larger than the limit of 1 MiB; is it a config?", name);
	if (size < 0)
		return error_from_errno(err, (int)-size, "cannot read %s", name);
	for (ssize_t i = 0; i < size; i++)
		if (iscntrl((unsigned char)text[i]) && !isspace((unsigned char)text[i]))
			return error_set(
				err, -EINVAL,
				"%s has the control character 0x%02x at byte %zd, so it may be binary or UTF-16; give the config's text form, saved as UTF-8",
				name, (unsigned char)text[i], i);
	return config_parse(config, name, text, err);
}

void config_release(struct config *config)
{
	keep_targets(config, 0, 0);
	free(config->output_path);
	string_list_release(&config->events);
	string_list_release(&config->counters);
	warnings_release(&config->warnings);
}
