#include "export/plan.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

/* Returns the wall-clock time at which the machine's trace clock read zero. */
static uint64_t boot_moment(const struct machine_info *machine)
{
	return machine->realtime - MIN(machine->boottime, machine->realtime);
}

static bool is_same_boot(const struct machine_info *a, const struct machine_info *b)
{
	uint64_t apart = MAX(boot_moment(a), boot_moment(b)) - MIN(boot_moment(a), boot_moment(b));

	if (a->boot_id[0] && b->boot_id[0])
		return strcmp(a->boot_id, b->boot_id) == 0;
	/* Nothing shows that two such files share a clock, or even a machine. */
	if ((a->features | b->features) & FEATURE_UNALIGNED_CLOCK &&
	    (!a->name[0] || (a->features ^ b->features) & (FEATURE_UNALIGNED_CLOCK | FEATURE_PER_CPU_CLOCK)))
		return false;
	if (a->name[0] && b->name[0] && strcmp(a->name, b->name) != 0)
		return false;
	return strcmp(a->version, b->version) == 0 && strcmp(a->release, b->release) == 0 &&
	       apart < 100 * NS_PER_MS;
}

static int copy_if_pipe(struct plan_input *input, struct schedscope_error *err)
{
	bool is_stdin = strcmp(input->path, "-") == 0;
	struct stat status;
	char buffer[64 << 10];

	if (input->copy || (!is_stdin && (stat(input->path, &status) < 0 || !S_ISFIFO(status.st_mode))))
		return 0;

	SCOPED(fclose) FILE *pipe = is_stdin ? fdopen(dup(STDIN_FILENO), "r") : fopen(input->path, "re");

	input->copy = pipe ? tmpfile() : NULL;
	for (size_t count;
	     input->copy && !ferror(input->copy) && (count = fread(buffer, 1, sizeof(buffer), pipe));)
		fwrite(buffer, 1, count, input->copy);
	if (!input->copy || ferror(pipe) || fflush(input->copy) || ferror(input->copy))
		return error_from_errno(err, errno, "save %s to a file first; it cannot be copied to /tmp",
					input->path);
	return 0;
}

int plan_open_input(const struct plan_input *input, struct model *model, struct reader_options options,
		    struct reader **out, struct schedscope_error *err)
{
	options.copy_fd = input->copy ? fileno(input->copy) : 0;
	return reader_open(input->path, model, &options, out, err);
}

int plan_read_info(const struct plan_input *input, struct reader_options options, bool to_end,
		   struct trace_info *info, struct schedscope_error *err)
{
	struct model scratch = { 0 };
	SCOPED(reader_close) struct reader *reader = NULL;

	options.skip_stacks = true; /* Stacks say nothing about the timeline. */

	int rc = plan_open_input(input, &scratch, options, &reader, err);

	if (rc == 0 && to_end)
		rc = reader_skim(reader, err);
	model_release(&scratch);
	if (rc == 0)
		*info = *reader_info(reader);
	return rc;
}

int plan_add_part(struct plan *plan, struct plan_part part, struct schedscope_error *err)
{
	if (!ARRAY_RESERVE(plan->parts, plan->capacity, plan->count + 1))
		return error_no_memory(err);
	if (part.is_open_ended)
		part.info.end = part.info.start;
	plan->parts[plan->count++] = part;
	return 0;
}

/* How many machines there are is known once the first has been read. */
int plan_add_input(struct plan *plan, struct plan_input *input, struct reader_options options,
		   struct schedscope_error *err)
{
	struct plan_part part = { .input = input };
	int rc = copy_if_pipe(input, err);

	for (; rc == 0 && (!options.machine || options.machine < part.info.machines); options.machine++) {
		part.index_in_file = options.machine;
		rc = plan_read_info(input, options, true, &part.info, err);
		if (rc == 0)
			rc = plan_add_part(plan, part, err);
	}
	return rc;
}

static void number_machines(struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		size_t first = 0;

		while (first < i &&
		       !is_same_boot(&plan->parts[first].info.machine, &plan->parts[i].info.machine))
			first++;
		plan->parts[i].machine = first < i ? plan->parts[first].machine : plan->machines++;
	}
}

/* The machine that has been up longest keeps its times, so that none becomes negative. */
static int line_up(struct plan *plan, struct schedscope_error *err)
{
	uint64_t earliest = UINT64_MAX;

	for (const struct plan_part *part = plan->parts; part < plan->parts + plan->count; part++) {
		if (!part->info.machine.realtime)
			return error_set(err, -ENODATA,
					 "%s has no wall clock to line it up by; export it alone",
					 part->input->path);
		earliest = MIN(earliest, boot_moment(&part->info.machine));
	}
	for (size_t i = 0; i < plan->count; i++) {
		struct plan_part *part = &plan->parts[i];
		bool is_first = i == 0 || part[-1].machine != part->machine;

		part->shift = is_first ? boot_moment(&part->info.machine) - earliest : part[-1].shift;
	}
	return 0;
}

static int compare_parts(const void *left, const void *right)
{
	const struct plan_part *a = left, *b = right;

	return a->machine != b->machine ? COMPARE(a->machine, b->machine)
					: COMPARE(a->info.start, b->info.start);
}

int plan_arrange(struct plan *plan, struct schedscope_error *err)
{
	number_machines(plan);
	qsort(plan->parts, plan->count, sizeof(*plan->parts), compare_parts);
	return plan->machines > 1 ? line_up(plan, err) : 0;
}

/*
 * The parts together can tell only what each of them can, but have every kind of data and every lack that
 * any of them has. A program's own trace has no scheduler events, so it takes nothing away.
 */
static uint32_t features_of(const struct plan_part *parts, size_t count)
{
	uint32_t features = UINT32_MAX, in_any_part = 0;

	for (size_t i = 0; i < count; i++) {
		if (!(parts[i].info.machine.features & FEATURE_NO_SCHEDULER))
			features &= parts[i].info.machine.features;
		in_any_part |= parts[i].info.machine.features;
	}
	if (features == UINT32_MAX)
		return in_any_part;
	features |=
		in_any_part & (FEATURE_FLOWS | FEATURE_OTHERS_HIDDEN | FEATURE_ANY_STACKS | FEATURE_ANY_LACK);
	return features;
}

struct machine_info plan_machine(const struct plan_part *parts, size_t count)
{
	struct machine_info machine = parts->info.machine;

	machine.boottime += parts->shift;
	machine.features = features_of(parts, count);
	return machine;
}

int plan_window(const struct plan *plan, struct moment from, struct moment to, struct window *window,
		uint64_t *start, struct schedscope_error *err)
{
	struct machine_info clock = plan->parts[0].info.machine;
	uint64_t end = 0;

	clock.boottime += plan->parts[0].shift;
	*start = UINT64_MAX;
	for (const struct plan_part *part = plan->parts; part < plan->parts + plan->count; part++) {
		*start = MIN(*start, part->info.start + part->shift);
		end = MAX(end, part->is_open_ended ? UINT64_MAX : part->info.end + part->shift);
	}

	int rc = window_resolve(from, to, *start, &clock, window, err);

	return rc == 0 && window->from > end ? window_past_end(*start, end, err) : rc;
}

void plan_release(struct plan *plan)
{
	free(plan->parts);
}
