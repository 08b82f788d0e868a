#include "render/path.h"

#include "analysis/wait_words.h"
#include "render/open_line.h"
#include "render/report_json.h"
#include "render/report_text.h"

enum {
	CAUSES_SHOWN = 3,
	PART_INDENT = 20,
	/* A cause or a lone step is named only if it has more than this part of the time. */
	LEAST_PART = 20
};

static struct label label_of(const struct path_thread *who)
{
	return label_thread(&(struct identity){ .tid = who->tid, .comm = who->comm });
}

struct label path_part_label(const struct path_sums *sums, const struct path_part *part)
{
	struct label label = { "" };

	if (part->threads == 1)
		return label_of(&part->longest.who);
	APPEND(&label, "%s (%s%s tasks)", *part->comm.text ? part->comm.text : "(unknown)",
	       sums->counts_are_rough ? "about " : "", units_count(part->threads).text);
	return label;
}

/* Returns the total's cause, with the details that nine tenths of its time have. */
static struct account_key key_of(const struct path_result *path, const struct path_total *total)
{
	if (total->account_ns < total->ns - total->ns / 10)
		return (struct account_key){ .cause = (uint16_t)total->cause };
	return account_at(&path->tracker.waits.accounts, total->account)->key;
}

static const char *name_behind(const struct accounts *accounts, const struct account_key *key)
{
	return key->behind ? kind_at(accounts, key->behind)->key.comm.text : NULL;
}

static struct label words_for_total(const struct path_result *path, const struct path_total *total)
{
	const struct accounts *accounts = &path->tracker.waits.accounts;
	struct account_key key = key_of(path, total);
	struct label label = { "" };

	if (key.cause == CAUSE_RUNNING)
		APPEND(&label, "running");
	else if (key.cause == CAUSE_UNKNOWN && !key.flags)
		APPEND(&label, "unknown");
	else if (key.cause == CAUSE_IRQ)
		APPEND(&label, "lost to interrupts");
	else if (key.cause == CAUSE_STEAL)
		APPEND(&label, "lost to the hypervisor");
	else if (key.behind)
		APPEND(&label, "waiting for a CPU behind %s", name_behind(accounts, &key));
	else
		APPEND(&label, "waiting %s", wait_words_what(accounts, &key, NULL).text);
	return label;
}

struct sentence path_part_sentence(const struct path_result *path, const struct path_sums *sums,
				   const struct path_part *part)
{
	struct sentence line = { "" };
	size_t shown = 0;

	for (const struct path_total *total = sums->totals;
	     total < sums->totals + sums->total_count && shown < CAUSES_SHOWN; total++)
		if (memcmp(&total->comm, &part->comm, COMM_SIZE) == 0 &&
		    (!shown || total->ns > part->ns / LEAST_PART))
			APPEND(&line, "%s%s %s", shown++ ? "; " : "", units_duration(total->ns).text,
			       words_for_total(path, total).text);
	return line;
}

/* Returns NULL unless one step had a good part of the path, while the rest of the work stood still. */
static const struct path_member *lone_step(const struct path_result *path)
{
	const struct path_member *alone = &path->sums.alone;

	return path->subject != PATH_OF_SECTION && alone->ns > path->duration / LEAST_PART &&
			       alone->who.pid != path->who.pid
		       ? alone
		       : NULL;
}

/* Then the subject's name says little, and its main cause says more. */
static bool is_mostly_its_own(const struct path_result *path)
{
	return !lone_step(path) && memcmp(&path->sums.parts->comm, &path->who.comm, COMM_SIZE) == 0;
}

static void add_subject(struct sentence *line, const struct report *report, const struct path_result *path)
{
	struct label who = label_of(&path->who);
	struct short_text ns = units_duration(path->duration), count = units_count(path->candidates);
	const char *least = path->is_unfinished || path->began_earlier ? "at least " : "";
	bool is_one = path->candidates == 1;

	if (path->subject == PATH_OF_SECTION)
		APPEND(line, "Section %s took %s%s in %s at %s%s%s%s.",
		       path->tracker.section_name ? path->tracker.section_name : report->options.section,
		       least, ns.text, who.text, report_text_time(report, path->start).text,
		       is_one ? "" : ", the longest of ", is_one ? "" : count.text, is_one ? "" : " calls");
	else if (path->subject == PATH_OF_THREAD && !is_one)
		APPEND(line, "The %s chosen threads took %s%s, ending with %s.", count.text, least, ns.text,
		       who.text);
	else
		APPEND(line, "%s took %s%s.", who.text, least, ns.text);
}

struct sentence path_sentence(const struct report *report, const struct path_result *path)
{
	const struct path_member *alone = lone_step(path);
	const struct path_part *first = path->sums.parts;
	struct sentence line = { "" };

	add_subject(&line, report, path);
	if (alone)
		APPEND(&line, " For %s of that, %s was the only step at work.",
		       units_duration(alone->ns).text, label_of(&alone->who).text);
	else if (is_mostly_its_own(path))
		APPEND(&line, " For %.0f%% of that, %s was %s.",
		       percent(path->sums.totals->ns, path->duration), path->sums.totals->comm.text,
		       words_for_total(path, path->sums.totals).text);
	else
		APPEND(&line, " Of that, %.0f%% went to %s.", percent(first->ns, path->duration),
		       path_part_label(&path->sums, first).text);
	if (path->subject == PATH_OF_SECTION)
		return line;
	APPEND(&line, " With its children, it kept %.*f", path->busy_ns < path->duration ? 2 : 1,
	       (double)path->busy_ns / (double)path->duration);
	if (report->scope.machine->cpus)
		APPEND(&line, " of %u", report->scope.machine->cpus);
	APPEND(&line, " CPUs busy on average.");
	return line;
}

static void print_parts(FILE *out, const struct report *report, const struct path_result *path,
			const struct path_sums *sums, size_t shown)
{
	uint64_t rest = sums->ns;

	fputc('\n', out);
	for (const struct path_part *part = sums->parts; part < sums->parts + shown; rest -= part++->ns) {
		page_print_hanging(out, PART_INDENT, "   %9s %4.0f%%  %s: %s", units_duration(part->ns).text,
				   percent(part->ns, sums->ns), path_part_label(sums, part).text,
				   path_part_sentence(path, sums, part).text);
		if (part->threads > 1 && part->longest.ns > sums->ns / LEAST_PART)
			page_print(out, "%*sThe longest was %s, with %s from %s.", PART_INDENT, "",
				   label_of(&part->longest.who).text, units_duration(part->longest.ns).text,
				   report_text_time(report, part->longest.first).text);
	}
	if (rest)
		page_print(out, "   %9s %4.0f%%  %s other name%s (--all)", units_duration(rest).text,
			   percent(rest, sums->ns), units_count(sums->part_count - shown).text,
			   plural(sums->part_count - shown));
	fputc('\n', out);
}

static void print_saving(FILE *out, const struct path_result *path)
{
	const struct path_member *alone = lone_step(path);
	const struct path_part *first = path->sums.parts;
	struct sentence line = { "" };

	if (!is_mostly_its_own(path))
		APPEND(&line, ": if %s took no time, the end would come at most %s sooner",
		       (alone ? label_of(&alone->who) : path_part_label(&path->sums, first)).text,
		       units_duration(alone ? alone->ns : first->ns).text);
	page_print(out, "A part's time is the most that it could save, since another path then takes over%s.",
		   line.text);
}

void path_render_text(FILE *out, const struct report *report, const void *result)
{
	const struct path_result *path = result;
	const struct path_sums *all = &path->all_sections;
	const struct path_member *main_step = lone_step(path) ? lone_step(path) : &path->sums.parts->longest;

	page_print(out, "%s", path_sentence(report, path).text);
	print_parts(out, report, path, &path->sums, path->parts_shown);
	if (path->subject == PATH_OF_SECTION && path->candidates > 1) {
		page_print(out, "All %s calls took %s:", units_count(path->candidates).text,
			   units_duration(all->ns).text);
		print_parts(out, report, path, all, path->all_parts_shown);
	}
	print_saving(out, path);
	if (path->began_earlier || path->is_unfinished)
		page_print(out, "Note: the path is cut, since it %s the time that is covered.",
			   !path->is_unfinished	 ? "begins before"
			   : path->began_earlier ? "begins before and goes on beyond"
						 : "goes on beyond");
	report_text_notes(out, report);
	report_text_next(out, report, "why", &(struct identity){ .tid = main_step->who.tid }, "");
	open_line_print(out, report, main_step->first, main_step->who.tid);
}

uint64_t path_duration(const void *result)
{
	return ((const struct path_result *)result)->duration;
}

static void json_thread(struct json *json, const struct path_thread *who)
{
	report_json_identity(json, &(struct identity){ .tid = who->tid, .pid = who->pid, .comm = who->comm });
}

static void json_member(struct json *json, const char *key, const struct report *report,
			const struct path_member *member)
{
	if (!member) {
		json_string(json, key, NULL);
		return;
	}
	json_begin_object(json, key);
	json_thread(json, &member->who);
	json_uint(json, "start_ns", report_since_start(report, member->first));
	json_uint(json, "ns", member->ns);
	json_end_object(json);
}

static void json_sums(struct json *json, const struct report *report, const struct path_result *path,
		      const struct path_sums *sums)
{
	const struct accounts *accounts = &path->tracker.waits.accounts;

	json_begin_array(json, "totals");
	for (const struct path_total *total = sums->totals; total < sums->totals + sums->total_count;
	     total++) {
		struct account_key key = key_of(path, total);
		struct label object = wait_words_object(accounts, &key, NULL);

		json_begin_object(json, NULL);
		json_string(json, "comm", total->comm.text);
		json_string(json, "cause", cause_name(total->cause));
		json_uint(json, "ns", total->ns);
		json_string(json, "object", *object.text ? object.text : NULL);
		json_string(json, "behind", name_behind(accounts, &key));
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "parts");
	for (const struct path_part *part = sums->parts; part < sums->parts + sums->part_count; part++) {
		json_begin_object(json, NULL);
		json_string(json, "comm", part->comm.text);
		json_uint(json, "ns", part->ns);
		json_uint(json, "threads", part->threads);
		json_member(json, "longest", report, &part->longest);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_segments(struct json *json, const struct report *report, const struct path_result *path)
{
	json_begin_array(json, "segments");
	for (const struct path_segment *segment = path->segments;
	     segment < path->segments + path->segment_count; segment++) {
		json_begin_object(json, NULL);
		json_thread(json, &segment->who);
		json_string(json, "cause", cause_name(segment->cause));
		json_uint(json, "start_ns", report_since_start(report, segment->start));
		json_uint(json, "duration_ns", segment->ns);
		if (segment->is_mixed)
			json_bool(json, "mixed", true);
		json_end_object(json);
	}
	json_end_array(json);
}

void path_render_json(struct json *json, const struct report *report, const void *result)
{
	const struct path_result *path = result;

	json_thread(json, &path->who);
	json_string(json, "text", path_sentence(report, path).text);
	json_uint(json, "start_ns", report_since_start(report, path->start));
	json_bool(json, "began_earlier", path->began_earlier);
	json_bool(json, "unfinished", path->is_unfinished);
	json_member(json, "alone", report, lone_step(path));
	json_sums(json, report, path, &path->sums);
	if (path->subject == PATH_OF_SECTION) {
		json_string(json, "section", path->tracker.section_name);
		json_begin_object(json, "all_calls");
		json_uint(json, "count", path->candidates);
		json_uint(json, "ns", path->all_sections.ns);
		json_sums(json, report, path, &path->all_sections);
		json_end_object(json);
	} else {
		json_uint(json, "cpu_ns", path->busy_ns);
	}
	json_segments(json, report, path);
}
