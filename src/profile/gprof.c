/* Sections as gprof shows functions: a flat profile, and a call graph. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "profile/plain_formats.h"
#include "profile/sections.h"

struct gprof_export {
	struct scope scope;
	struct sections sections;
};

struct name {
	char text[4 * APP_NAME_LIMIT + 1];
};

static struct name name_of(const struct section_sums *sums)
{
	struct name name;

	text_escape(sums->name, name.text, sizeof(name.text));
	return name;
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static uint64_t time_of(const struct section_sums *sums, size_t with_children)
{
	return with_children ? sums->total_ns : sums->self_ns;
}

static void write_flat_profile(FILE *out, const struct sections *sections, uint64_t whole)
{
	uint64_t cumulative = 0;

	fputs("Flat profile:\n\n  %   cumulative   self              self     total\n"
	      " time   seconds   seconds    calls  ms/call  ms/call  name\n",
	      out);
	for (size_t i = 0; i < sections->count; i++) {
		const struct section_sums *sums = sections->sums[i];
		double calls = (double)MAX(section_count(sums), 1);

		fprintf(out, "%6.2f %9.3f %9.3f %8" PRIu64 " %8.3f %8.3f  %s\n",
			100.0 * (double)sums->self_ns / (double)whole, seconds(cumulative += sums->self_ns),
			seconds(sums->self_ns), section_count(sums), 1000 * seconds(sums->self_ns) / calls,
			1000 * seconds(sums->total_ns) / calls, name_of(sums).text);
	}
}

static void write_call(FILE *out, const struct section_call *call, const struct section_sums *other)
{
	fprintf(out, "             %7.3f %7.3f %7" PRIu64 "/%-7" PRIu64 "     %s [%zu]\n",
		seconds(call->self_ns), seconds(call->ns - call->self_ns), call->count,
		section_count(call->callee), name_of(other).text, other->rank);
}

static void write_graph_entry(FILE *out, const struct sections *sections, const struct section_sums *sums,
			      uint64_t whole)
{
	const struct section_call *call;
	bool has_caller = false;
	char index[24];

	for (size_t i = 0; i < sections->count; i++) {
		if ((call = map_get(&sections->sums[i]->calls, (uintptr_t)sums)))
			write_call(out, call, sections->sums[i]);
		has_caller |= call != NULL;
	}
	if (!has_caller)
		fprintf(out, "%49s<spontaneous>\n", "");
	snprintf(index, sizeof(index), "[%zu]", sums->rank);
	fprintf(out, "%-6s %5.1f %7.3f %7.3f %7" PRIu64 "         %s %s\n", index,
		100.0 * (double)sums->total_ns / (double)whole, seconds(sums->self_ns),
		seconds(sums->total_ns - MIN(sums->self_ns, sums->total_ns)), section_count(sums),
		name_of(sums).text, index);
	for (size_t i = 0; i < sections->count && sums->calls.count; i++)
		if ((call = map_get(&sums->calls, (uintptr_t)sections->sums[i])))
			write_call(out, call, call->callee);
	fputs("-----------------------------------------------\n", out);
}

static int begin(struct export_job *job, struct schedscope_error *err)
{
	job->state = calloc(1, sizeof(struct gprof_export));
	return job->state ? 0 : error_no_memory(err);
}

static int begin_machine(struct export_job *job, const struct machine_info *machine, uint64_t time,
			 struct schedscope_error *err)
{
	struct gprof_export *export = job->state;

	export->scope.model = job->model;
	export->scope.window = job->window;
	sections_begin(&export->sections, &export->scope);
	return 0;
}

static bool end(struct export_job *job)
{
	struct gprof_export *export = job->state;
	struct sections *sections = &export->sections;
	uint64_t whole = 1;

	for (size_t i = 0; i < sections->count; i++)
		whole += sections->sums[i]->self_ns;
	sections_sort(sections, time_of, false);
	write_flat_profile(job->text, sections, whole);
	sections_sort(sections, time_of, true);
	fputs("\nCall graph:\n\nindex % time    self  children    called     name\n", job->text);
	for (size_t i = 0; i < sections->count; i++)
		write_graph_entry(job->text, sections, sections->sums[i], whole);
	sections_release(sections);
	free(export);
	return true;
}

const struct export_format export_gprof = {
	.name = "gprof",
	.extensions = EXTENSIONS(".gprof"),
	.content = CONTENT_SECTIONS,
	.begin = begin,
	.begin_machine = begin_machine,
	.end = end,
};
