#include "render/html_overview.h"

#include "render/comparison.h"
#include "render/html_findings.h"
#include "render/html_path.h"
#include "render/html_stacks.h"
#include "render/why.h"

enum {
	PROCESSES_SHOWN = 200
};

static void write_budget(struct html *html, const struct process_budget *budget)
{
	struct json *json = &html->json;

	json_begin_object(json, NULL);
	html_text(html, "name", *budget->name.text ? budget->name.text : "(unknown)");
	json_int(json, "pid", budget->pid);
	json_uint(json, "idle_ns", budget->idle_ns);
	json_begin_object(json, "causes");
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (budget->ns[cause])
			json_uint(json, cause_name(cause), budget->ns[cause]);
	json_end_object(json);
	json_end_object(json);
}

static void write_budgets(struct html *html, const struct process_budgets *budgets)
{
	size_t shown = MIN(budgets->count, PROCESSES_SHOWN);

	json_begin_array(&html->json, "processes");
	for (size_t i = 0; i < shown; i++)
		write_budget(html, budgets->items[i]);
	json_end_array(&html->json);
	json_uint(&html->json, "hidden_processes", budgets->count - shown);
}

static void write_heat_column(struct html *html, const struct heat_column *column)
{
	struct json *json = &html->json;
	size_t rows = HEAT_ROWS;

	while (rows && !column->counts[rows - 1])
		rows--;
	json_begin_object(json, NULL);
	json_begin_array(json, "counts");
	for (size_t row = 0; row < rows; row++)
		json_uint(json, NULL, column->counts[row]);
	json_end_array(json);
	json_uint(json, "worst_ns", column->worst.ns);
	if (column->worst.ns) {
		html_time(html, "worst_start", column->worst.start);
		html_text(html, "worst_thread", label_thread(&column->worst.who).text);
	}
	json_end_object(json);
}

static void write_heat_map(struct html *html, const struct heat_map *map)
{
	json_begin_object(&html->json, "heat_map");
	json_uint(&html->json, "column_ns", map->column_ns);
	json_begin_array(&html->json, "columns");
	for (size_t i = 0; i < HEAT_COLUMNS && i * map->column_ns <= html->report->duration; i++)
		write_heat_column(html, &map->columns[i]);
	json_end_array(&html->json);
	json_end_object(&html->json);
}

static void write_flame_graphs(struct html *html, const struct overview *overview)
{
	static const char *const keys[OVERVIEW_TREES] = { "on_cpu", "not_idle", "off_cpu" };

	json_begin_object(&html->json, "flame_graphs");
	for (size_t i = 0; i < OVERVIEW_TREES; i++)
		html_flame_graph(html, keys[i], &overview->trees[i], 1);
	json_end_object(&html->json);
}

static void write_overview(struct html *html, const void *result)
{
	const struct overview *overview = result;
	const struct why_result *why = &overview->why;
	struct json *json = &html->json;
	struct html_prose prose;

	html_trace(html, "trace", html->report);
	if (html->report->at && html_prose_begin(html, &prose)) {
		comparison_print_verdict(prose.out, html->report, &why->findings);
		html_prose_end(html, "lead", &prose);
	}
	html_text(html, "verdict", why_verdict(html->report, why).text);
	write_budgets(html, &overview->budgets);
	html_findings(html, overview);
	json_uint(json, "hidden_findings", why->hidden_count);
	json_uint(json, "hidden_ns", why->hidden_ns);
	json_uint(json, "hidden_idle_ns", why->hidden_idle_ns);
	json_uint(json, "minor_ns", why->findings.minor_ns);
	if (overview->has_path)
		html_path(html, &overview->path);
	write_heat_map(html, &overview->heat_map);
	write_flame_graphs(html, overview);
	if (html_prose_begin(html, &prose)) {
		why_print_notes(prose.out, html->report, why);
		html_prose_end(html, "notes", &prose);
	}
}

static void render(FILE *out, const struct report *report, const void *result)
{
	html_render(out, report, result, write_overview);
}

const struct report_type html_overview_type = { .analysis = &overview_analysis, .render_text = render };
