#include "render/focus.h"

#include <ctype.h>
#include <inttypes.h>

#include "render/report_text.h"

struct sentence focus_sentence(const struct focus *focus)
{
	const struct report *report = focus->report;
	struct short_text ns =
		units_duration(focus->finding ? focus->finding->worst.ns : focus->time.to - focus->time.from);
	struct short_text start = report_text_time(report, focus->time.from);
	struct label who = label_thread(&focus->who);
	struct sentence line = { "" };

	if (focus->finding)
		APPEND(&line, "%s. The view is of its worst case: %s at %s.",
		       findings_heading(report, &focus->why.waits.accounts, focus->finding).text, ns.text,
		       start.text);
	else if (focus->subject == FOCUS_CPU_WAIT)
		APPEND(&line, "The view is of %s, which waited %s for a CPU at %s.", who.text, ns.text,
		       start.text);
	else if (focus->subject)
		APPEND(&line, "The view is of %s, for %s%s from %s.", who.text,
		       focus->subject == FOCUS_SECTION ? "a section of " : "", ns.text, start.text);
	else if (report->at)
		APPEND(&line, "The view is of the time around %s.",
		       report_text_time(report, report->at).text);
	else
		APPEND(&line, "There is no finding to zoom to.");
	return line;
}

/* The UI calls a thread's track "NAME TID", and a CPU's "CPU N Scheduling". A path joins names with " > ". */
static struct sentence pin_command(const struct focus *focus)
{
	struct sentence command = { "[{\"id\":\"dev.perfetto.PinTracksByRegex\",\"args\":[\"> (.* (" };

	for (size_t i = 0; i < focus->tid_count; i++)
		APPEND(&command, "%s%d", i ? "|" : "", focus->tids[i]);
	APPEND(&command, ")$");
	for (size_t i = 0; i < focus->cpu_count; i++)
		APPEND(&command, "|CPU %u Scheduling", focus->cpus[i]);
	APPEND(&command, ")\",\"path\"]}]");
	return command;
}

struct sentence focus_parameters(const struct focus *focus)
{
	struct sentence parameters = { "" }, command = pin_command(focus);

	if (focus->view.from < focus->view.to)
		APPEND(&parameters, "&visStart=%" PRIu64 "&visEnd=%" PRIu64, focus->view.from,
		       focus->view.to);
	if (!focus->tid_count)
		return parameters;
	APPEND(&parameters, "&startupCommands=");
	for (const char *next = command.text; *next; next++)
		if (isalnum((unsigned char)*next) || *next == '.')
			APPEND(&parameters, "%c", *next);
		else
			APPEND(&parameters, "%%%02X", *next);
	return parameters;
}
