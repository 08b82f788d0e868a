#include "instrument/setup.h"

#include <limits.h>
#include <strings.h>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/units.h"
#include "instrument/host.h"
#include "instrument/outputs.h"
#include "instrument/profiler.h"

/* These settings take effect after the last line, so that the order of the lines does not matter. */
struct setup {
	struct schedscope_profiler_options options;
	char output[PATH_MAX];
	unsigned formats;
	uint64_t read_period;
};

enum setting_name {
	SETTING_OUTPUT,
	SETTING_FORMATS,
	SETTING_FLUSH_EVERY,
	SETTING_BUFFER,
	SETTING_COUNTERS,
	SETTING_COUNTERS_FILE,
	SETTING_MODE,
	SETTING_READ_EVERY,
	SETTING_LEAST,
	SETTING_MOST,
	SETTING_TIMEOUT,
	SETTING_COUNT
};

static const char *const setting_names[SETTING_COUNT] = {
	"output", "formats",	"flush-every",	  "buffer",	   "counters", "counters-file",
	"mode",	  "read-every", "least-per-pass", "most-per-pass", "timeout",
};

static int read_formats(char *list, unsigned *formats, struct schedscope_error *err)
{
	for (char *name; (name = strsep(&list, ", \t"));) {
		if (*name && !outputs_format_named(name))
			return error_set(err, -EINVAL,
					 "'%.60s' is not one of perfetto, json, csv, folded, svg, gprof",
					 name);
		*formats |= outputs_format_named(name);
	}
	return 0;
}

/* "rate", or "rate cycles" for one counter that an earlier line has added. */
static int read_mode(char *value, struct schedscope_error *err)
{
	static const char *const names[] = { "delta", "raw", "rate" };
	const char *name = strsep(&value, " \t");

	for (enum schedscope_mode mode = 0; mode < ARRAY_SIZE(names); mode++)
		if (strcasecmp(name, names[mode]) == 0)
			return schedscope_counters_set_mode(NULL, value ? text_trim(value) : NULL, mode, err);
	return error_set(err, -EINVAL, "'%.60s' is not one of delta, raw, rate", name);
}

static int read_count(const char *value, uint32_t *count, struct schedscope_error *err)
{
	char *end;
	unsigned long number = strtoul(value, &end, 10);

	*count = (uint32_t)MIN(number, UINT32_MAX);
	return *end ? error_set(err, -EINVAL, "'%.60s' is not a whole number", value) : 0;
}

static int apply_option(struct setup *setup, enum setting_name name, const char *value,
			struct schedscope_error *err)
{
	struct schedscope_profiler_options options = setup->options;
	int rc = name == SETTING_BUFFER	   ? units_parse_size(value, &options.buffer_bytes, err)
		 : name == SETTING_TIMEOUT ? units_parse_duration(value, &options.timeout_ns, err)
					   : read_count(value,
							name == SETTING_LEAST ? &options.least_per_pass
									      : &options.most_per_pass,
							err);

	if (rc == 0 && (rc = schedscope_profiler_configure(NULL, &options, err)) == 0)
		setup->options = options;
	return rc;
}

static int apply_setting(struct setup *setup, enum setting_name name, char *value,
			 struct schedscope_error *err)
{
	uint64_t ns = 0;
	int rc;

	switch (name) {
	case SETTING_OUTPUT:
		snprintf(setup->output, sizeof(setup->output), "%s", value);
		return 0;
	case SETTING_FORMATS:
		return read_formats(value, &setup->formats, err);
	case SETTING_FLUSH_EVERY:
		if ((rc = units_parse_duration(value, &ns, err)) == 0)
			schedscope_logger_flush_every(ns);
		return rc;
	case SETTING_COUNTERS:
		return schedscope_counters_add(NULL, value, err);
	case SETTING_COUNTERS_FILE:
		return schedscope_counters_add_file(NULL, value, err);
	case SETTING_MODE:
		return read_mode(value, err);
	case SETTING_READ_EVERY:
		return units_parse_duration(value, &setup->read_period, err);
	default:
		return apply_option(setup, name, value, err);
	}
}

static int apply_line(void *setup, char *line, struct schedscope_error *err)
{
	struct setting setting = setting_split(line);
	struct suggestion suggestion = { .word = setting.name };

	for (enum setting_name name = 0; name < SETTING_COUNT; name++) {
		if (strcmp(setting.name, setting_names[name]) == 0)
			return *setting.value
				       ? apply_setting(setup, name, setting.value, err)
				       : error_set(err, -EINVAL, "%s needs a value, after '='", setting.name);
		suggestion_consider(&suggestion, setting_names[name]);
	}
	if (suggestion.best)
		return error_set(err, -EINVAL, "there is no setting '%.60s'; did you mean '%s'?",
				 setting.name, suggestion.best);
	return error_set(
		err, -EINVAL,
		"there is no setting '%.60s'; a line is like 'counters = cycles' or 'output = trace'",
		setting.name);
}

static int apply_file(const char *path, problem_handler *on_problem, struct schedscope_error *err)
{
	const char *output = secure_getenv("SCHEDSCOPE_OUTPUT");
	struct setup setup = { .options = profiler_or_default(NULL)->options };
	char root[PATH_MAX];
	struct schedscope_error problem;

	if (!(path = path ? path : secure_getenv("SCHEDSCOPE_SETUP")) || !*path)
		return 0;

	setup.options.size = sizeof(setup.options);
	schedscope_logger_get_root(root, sizeof(root));

	int rc = line_file_read(path, apply_line, &setup, on_problem, err);

	schedscope_counters_deregister(NULL);
	schedscope_counters_register(NULL);
	if (!output || !*output)
		output = setup.output;
	if (*output && (setup.formats || strcmp(output, root) != 0) &&
	    (schedscope_logger_close(&problem) < 0 ||
	     schedscope_logger_open(output, setup.formats, &problem) < 0))
		rc = note_problem(rc, &problem, on_problem, err);
	if (setup.read_period && schedscope_counters_read_every(NULL, setup.read_period, &problem) < 0)
		rc = note_problem(rc, &problem, on_problem, err);
	return rc;
}

void setup_from_environment(problem_handler *on_problem)
{
	const char *path = secure_getenv("SCHEDSCOPE_SETUP"), *output = secure_getenv("SCHEDSCOPE_OUTPUT");
	struct schedscope_error err;

	if (path && *path)
		apply_file(path, on_problem, NULL); /* This also opens SCHEDSCOPE_OUTPUT. */
	else if (output && *output && !schedscope_logger_get_root(NULL, 0) &&
		 schedscope_logger_open(output, 0, &err) < 0)
		on_problem(err.message);
}

int schedscope_setup(const char *path, struct schedscope_error *err)
{
	HOST_GUARDED;

	return apply_file(path, NULL, err);
}

int schedscope_teardown(struct schedscope_error *err)
{
	schedscope_counters_read_every(NULL, 0, NULL);
	schedscope_counters_deregister(NULL);
	schedscope_counters_remove(NULL, NULL, NULL);
	return schedscope_logger_close(err);
}
