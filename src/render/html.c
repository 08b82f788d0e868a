#include "render/html.h"

#include "base/clock.h"
#include "render/report_text.h"

enum {
	PAGE_SIZE_LIMIT = 3000000,
	MOST_HALVINGS = 16
};

static const char style[] = {
#include "page_style.inc"
	0
};

static const char script[] = {
#include "page_script.inc"
	0
};

/* The policy keeps a page from loading or sending anything, whatever it holds. */
static const char opening[] =
	"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
	"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	"<title>schedscope</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>\n";
static const char before_data[] =
	"</style>\n<noscript>This report is drawn by a script that is part of the file. Save the file, and "
	"open it in a browser.</noscript>\n<script type=\"application/json\" id=\"data\">\n";
static const char before_script[] = "\n</script>\n<script type=\"module\">\n";
static const char closing[] = "</script>\n</html>\n";

void html_text(struct html *html, const char *key, const char *text)
{
	char escaped[TEXT_LINE_SIZE];

	json_string(&html->json, key, text ? text_escape(text, escaped, sizeof(escaped)) : NULL);
}

void html_name(struct html *html, const char *key, const char *name)
{
	uint32_t id = string_pool_intern(&html->names, name, strlen(name));

	html->report->scope.model->out_of_memory |= !id;
	json_uint(&html->json, key, id);
}

void html_time(struct html *html, const char *key, uint64_t time)
{
	json_uint(&html->json, key, report_since_start(html->report, time));
}

bool html_prose_begin(struct html *html, struct html_prose *prose)
{
	prose->out = open_memstream(&prose->text, &prose->size);
	html->report->scope.model->out_of_memory |= !prose->out;
	return prose->out;
}

void html_prose_end(struct html *html, const char *key, struct html_prose *prose)
{
	bool is_whole = fclose(prose->out) == 0;
	char paragraph[TEXT_LINE_SIZE] = "";

	html->report->scope.model->out_of_memory |= !is_whole;
	json_begin_array(&html->json, key);
	for (char *rest = is_whole ? prose->text : NULL, *line; (line = strsep(&rest, "\n"));) {
		line = text_trim(line);
		text_append(paragraph, sizeof(paragraph), "%s%s", *paragraph && *line ? " " : "", line);
		if (*paragraph && (!*line || line[strlen(line) - 1] == '.')) {
			json_string(&html->json, NULL, paragraph);
			*paragraph = '\0';
		}
	}
	json_end_array(&html->json);
	free(prose->text);
}

void html_trace(struct html *html, const char *key, const struct report *report)
{
	const struct scope *scope = &report->scope;
	const struct losses *losses = &report->losses;
	struct json *json = &html->json;

	json_begin_object(json, key);
	html_text(html, "path",
		  report->paths && report->paths[1] ? report_text_inputs(report).text : report->path);
	html_text(html, "host", scope->machine->name);
	json_uint(json, "from", report_since_start(report, scope->window.from));
	json_uint(json, "ns", report->duration);
	json_uint(json, "missing_ns", report->missing.inside_ns);
	json_uint(json, "cpus", scope->machine->cpus);
	if (scope->machine->realtime) {
		uint64_t wall_start = machine_wall_time(scope->machine, report->start);

		json_string(json, "start", moment_text(wall_start, scope->machine).text);
		json_uint(json, "start_fraction_ns", wall_start % NS_PER_S);
	}
	json_bool(json, "shows_time_of_day", report->shows_time_of_day);
	json_bool(json, "filtered", scope_is_filtered(scope));
	json_bool(json, "truncated", report->is_truncated);
	json_bool(json, "lossy",
		  losses->events || losses->tracepoints || losses->stacks || losses->app_events);
	json_end_object(json);
}

/* Returns the data as JSON, on the heap; NULL when out of memory. */
static char *write_data(struct html html, const void *result, html_writer *write)
{
	char *text = NULL;
	size_t size;

	if (!(html.json.out = open_memstream(&text, &size)))
		return NULL;
	json_begin_object(&html.json, NULL);
	json_string(&html.json, "version", SCHEDSCOPE_VERSION);
	write(&html, result);
	json_begin_array(&html.json, "names");
	for (uint32_t id = 0; id <= html.names.count; id++)
		html_text(&html, NULL, string_pool_get(&html.names, id));
	json_end_array(&html.json);
	json_end_object(&html.json);
	string_pool_release(&html.names);
	if (fclose(html.json.out) == 0)
		return text;
	free(text);
	return NULL;
}

/* A '<' can only be in a string, where it could end the element that holds the data. */
static const char escaped_bracket[] = "\\u003c";

static size_t page_size(const char *data)
{
	size_t size = sizeof(opening) + sizeof(style) + sizeof(before_data) + sizeof(before_script) +
		      sizeof(script) + sizeof(closing);

	for (; *data; data++)
		size += *data == '<' ? strlen(escaped_bracket) : 1;
	return size;
}

void html_render(FILE *out, const struct report *report, const void *result, html_writer *write)
{
	struct html html = { .report = report };
	SCOPED(free) char *data = write_data(html, result, write);

	while (data && page_size(data) > PAGE_SIZE_LIMIT && html.halvings++ < MOST_HALVINGS) {
		free(data);
		data = write_data(html, result, write);
	}
	if (!data) {
		report->scope.model->out_of_memory = true;
		return;
	}
	fprintf(out, "%s%s%s", opening, style, before_data);
	for (char *rest = data; rest;) {
		const char *part = strsep(&rest, "<");

		fprintf(out, "%s%s", part, rest ? escaped_bracket : "");
	}
	fprintf(out, "%s%s%s", before_script, script, closing);
}
