#include "render/html_path.h"

#include "analysis/labels.h"
#include "render/path.h"

enum {
	USUAL_SEGMENTS = 8192
};

static void write_part(struct html *html, const struct path_result *path, const struct path_part *part)
{
	const struct path_sums *sums = &path->sums;
	struct json *json = &html->json;

	json_begin_object(json, NULL);
	html_text(html, "name", path_part_label(sums, part).text);
	html_text(html, "text", path_part_sentence(path, sums, part).text);
	json_uint(json, "ns", part->ns);
	json_begin_object(json, "causes");
	for (const struct path_total *total = sums->totals; total < sums->totals + sums->total_count; total++)
		if (strcmp(total->comm.text, part->comm.text) == 0)
			json_uint(json, cause_name(total->cause), total->ns);
	json_end_object(json);
	json_end_object(json);
}

/* The parts that are not shown share the lane after the last. */
static size_t lane_of(const struct path_result *path, const struct path_segment *segment)
{
	size_t lane = 0;

	while (lane < path->parts_shown &&
	       strcmp(path->sums.parts[lane].comm.text, segment->who.comm.text) != 0)
		lane++;
	return lane;
}

/* Writes the segments from `first` on that are together shorter than `grain` as one. Returns the next. */
static const struct path_segment *write_segment(struct html *html, const struct path_result *path,
						const struct path_segment *first, uint64_t grain)
{
	const struct path_segment *main = first, *next = first + 1;
	struct json *json = &html->json;
	uint64_t ns = first->ns;

	for (; next < path->segments + path->segment_count && ns + next->ns < grain; ns += next++->ns)
		main = next->ns > main->ns ? next : main;
	json_begin_array(json, NULL);
	json_uint(json, NULL, ns);
	json_uint(json, NULL, lane_of(path, main));
	html_name(html, NULL,
		  label_thread(&(struct identity){ .tid = main->who.tid, .comm = main->who.comm }).text);
	html_name(html, NULL, cause_name(main->cause));
	json_uint(json, NULL, main->is_mixed || next > first + 1);
	json_end_array(json);
	return next;
}

void html_path(struct html *html, const struct path_result *path)
{
	size_t room = MAX(html_room(html, USUAL_SEGMENTS), 2);
	uint64_t grain = path->segment_count > room ? path->duration / (room / 2) : 0;
	struct json *json = &html->json;

	json_begin_object(json, "path");
	html_text(html, "text", path_sentence(html->report, path).text);
	html_time(html, "from", path->start);
	json_uint(json, "ns", path->duration);
	json_bool(json, "is_cut", path->began_earlier || path->is_unfinished);
	json_begin_array(json, "parts");
	for (size_t i = 0; i < path->parts_shown; i++)
		write_part(html, path, &path->sums.parts[i]);
	json_end_array(json);
	json_uint(json, "hidden_parts", path->sums.part_count - path->parts_shown);
	json_begin_array(json, "segments");
	for (const struct path_segment *next = path->segments; next < path->segments + path->segment_count;)
		next = write_segment(html, path, next, grain);
	json_end_array(json);
	json_end_object(json);
}
