#include "render/comparison.h"

#include "analysis/baseline.h"
#include "render/report_text.h"

void comparison_print_verdict(FILE *out, const struct report *report, const struct findings *findings)
{
	struct short_text at = report_text_time(report, report->at);

	if (!report->baseline)
		page_print(out,
			   "Around %s, with too little recorded before it to tell what is usual:", at.text);
	else if (findings->busy_count && findings->items[0]->comparison.excess_ns)
		page_print(out, "Unusual around %s, compared with the %s before:", at.text,
			   units_duration(report->baseline->ns).text);
	else
		page_print(out, "Nothing was unusual around %s, compared with the %s before.", at.text,
			   units_duration(report->baseline->ns).text);
}

void comparison_print(FILE *out, const struct report *report, const struct finding *finding)
{
	const struct comparison *comparison = &finding->comparison;
	const char *verdict = comparison->excess_ns			  ? "Unusual"
			      : comparison->ns > 2 * comparison->usual_ns ? "More, but small"
									  : "Usual";

	if (!report->baseline || finding->is_idle)
		return;
	if (!comparison->usual_worst_ns)
		page_print(out, "   %s: there was none of this before.",
			   comparison->excess_ns ? verdict : "New, but small");
	else
		page_print(out, "   %s: %s of this kind. Before, %s in as much time, and %s at worst.",
			   verdict, units_duration(comparison->ns).text,
			   units_duration(comparison->usual_ns).text,
			   units_duration(comparison->usual_worst_ns).text);
}

void comparison_write_json(struct json *json, const struct report *report, const struct finding *finding)
{
	if (!report->baseline)
		return;
	json_bool(json, "unusual", finding->comparison.excess_ns);
	json_uint(json, "usual_ns", finding->comparison.usual_ns);
	json_uint(json, "usual_worst_ns", finding->comparison.usual_worst_ns);
}
