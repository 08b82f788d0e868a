#include "analysis/ranking.h"

enum {
	USUAL_ROWS = 20
};

static void select_rows(struct ranking *ranking, const struct thread_table *table,
			const struct report *report, const struct ranking_rules *rules)
{
	size_t limit = MIN(report_row_limit(report, USUAL_ROWS), table->count);

	ranking->shown = calloc(limit + 1, sizeof(const struct thread_row *));
	if (!ranking->shown) {
		report->scope.model->out_of_memory = true;
		return;
	}
	for (size_t i = 0; i < table->count && ranking->shown_count < limit; i++)
		if (report->options.all || !rules->is_dull(table->rows[i], table->count, rules->context))
			ranking->shown[ranking->shown_count++] = table->rows[i];
	ranking->hidden_count = table->count - ranking->shown_count;
}

void ranking_make(struct ranking *ranking, struct thread_table *threads, const struct report *report,
		  const struct ranking_rules *rules)
{
	const struct report_options *options = &report->options;

	thread_table_sort(threads, rules->stat, options->sort_key);
	if (options->grouping != BY_THREAD) {
		thread_table_group(threads, options->grouping, rules->merge, &ranking->groups);
		thread_table_sort(&ranking->groups, rules->stat, options->sort_key);
	}
	select_rows(ranking, options->grouping == BY_THREAD ? threads : &ranking->groups, report, rules);
}

void ranking_release(struct ranking *ranking)
{
	thread_table_release(&ranking->groups);
	free(ranking->shown);
}
