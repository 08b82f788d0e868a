#include "render/html_diff.h"

#include "analysis/diff_tree.h"
#include "render/diff.h"
#include "render/html_stacks.h"
#include "render/report_text.h"

enum {
	CHANGES_SHOWN = 30
};

struct comparison_page {
	const struct diff_result *diff;
	struct stack_tree tree;
};

static void write_change(struct html *html, const struct diff_result *diff, const struct diff_row *row)
{
	const struct profile *profile = &diff->matched.traces[row->stack_side]->why.waits.stack_log.profile;
	const struct diff_sums *before = &row->sides[DIFF_BEFORE], *after = &row->sides[DIFF_AFTER];
	bool is_per_call = diff_row_has_calls(row);
	struct json *json = &html->json;
	struct html_prose prose;

	json_begin_object(json, NULL);
	html_text(html, "text", diff_sentence(diff, row).text);
	json_string(json, "cause", row->is_section ? "section" : cause_name(row->key.cause));
	json_bool(json, "idle", !row->is_busy);
	json_string(json, "per", is_per_call ? "call" : "second");
	json_uint(json, "before_ns", is_per_call ? before->mean : before->rate);
	json_uint(json, "after_ns", is_per_call ? after->mean : after->rate);
	html_stack(html, "stack", profile, (struct outer_stack){ row->stack, 0 });
	if (html_prose_begin(html, &prose)) {
		diff_print_reasons(prose.out, diff, row);
		html_prose_end(html, "reasons", &prose);
	}
	html_text(html, "open", diff_open_command(diff, row).text);
	json_end_object(json);
}

static void write_notes(struct html *html, const char *key, const struct report *report)
{
	struct html_prose prose;

	if (html_prose_begin(html, &prose)) {
		report_text_notes(prose.out, report);
		html_prose_end(html, key, &prose);
	}
}

static void write_comparison(struct html *html, const void *result)
{
	const struct comparison_page *page = result;
	const struct diff_result *diff = page->diff;
	size_t shown = MIN(diff->change_count, CHANGES_SHOWN);
	struct html_prose prose;

	html_trace(html, "before", html->report->before);
	html_trace(html, "trace", html->report);
	json_begin_array(&html->json, "changes");
	for (size_t i = 0; i < shown; i++)
		write_change(html, diff, diff->rows[i]);
	json_end_array(&html->json);
	json_uint(&html->json, "hidden_changes", diff->change_count - shown);
	html_flame_graph(html, "flame_graph", &page->tree, TREE_SUMS);
	if (html_prose_begin(html, &prose)) {
		diff_print_doubts(prose.out, html->report, diff);
		html_prose_end(html, "doubts", &prose);
	}
	write_notes(html, "before_notes", html->report->before);
	write_notes(html, "notes", html->report);
}

static void render(FILE *out, const struct report *report, const void *result)
{
	struct comparison_page page = { .diff = result };

	diff_tree_grow(&page.tree, page.diff);
	report->scope.model->out_of_memory |= page.tree.out_of_memory;
	html_render(out, report, &page, write_comparison);
	stack_tree_release(&page.tree);
}

const struct report_type html_diff_type = { .analysis = &diff_analysis, .render_text = render };
