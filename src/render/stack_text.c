#include "render/stack_text.h"

#include "analysis/known_places.h"
#include "base/units.h"
#include "render/page.h"
#include "render/stack_runtimes.h"

enum {
	LONGEST_NAME = 60
};

/* A frame with no symbol is called by its file and an offset. */
static bool is_named(const char *name)
{
	return !strstr(name, "+0x");
}

/* An outer part stands for many stacks, whose lines differ. */
static struct source_line line_of(struct outer_stack part, size_t depth)
{
	struct source_line line = profile_line(part.stack, depth);

	line.line = part.first ? 0 : line.line;
	return line;
}

/* The frames that a text could show, innermost first. */
struct candidates {
	struct candidate {
		uint16_t depth;
		bool is_application;
		bool is_shown;
	} items[STACK_DEPTH_LIMIT];
	size_t count;
};

static void find_candidates(struct candidates *out, const struct profile *profile, struct outer_stack part,
			    bool skips_unnamed)
{
	const struct profile_stack *stack = part.stack;
	bool has_user_code = false;

	out->count = 0;
	for (size_t i = 0; i < stack->depth; i++)
		has_user_code |= profile_is_user_code(profile, profile_frame(profile, stack, i));
	for (size_t i = part.first; i < stack->depth; i++) {
		const struct interned_frame *frame = profile_frame(profile, stack, i);

		/* A waker's innermost kernel frame is always the same, so it is left out too. */
		if (frame->is_kernel && has_user_code && (i || stack->kind == STACK_WAKER))
			continue;
		if (!skips_unnamed || is_named(profile_text(profile, frame->name)))
			out->items[out->count++] = (struct candidate){
				(uint16_t)i, frame_layer(profile, stack, i) == LAYER_APPLICATION, false
			};
	}
}

/*
 * The innermost frame says what the thread did, and the one that the application called says it in the
 * application's terms. The rest of the room goes to the application.
 */
static void choose_frames(struct candidates *all, size_t room)
{
	size_t first = 0;

	while (first < all->count && !all->items[first].is_application)
		first++;

	bool keeps_order = all->count <= room || first == all->count;

	for (size_t i = 0; i < all->count && room; i++) {
		all->items[i].is_shown = keeps_order || !i || i + 1 == first || all->items[i].is_application;
		room -= all->items[i].is_shown;
	}
}

static struct stack_line line_from(const struct profile *profile, struct outer_stack part, size_t first,
				   size_t most_frames, bool skips_unnamed)
{
	struct stack_line line = { "" };
	struct candidates all;
	bool has_line = false;

	find_candidates(&all, profile, (struct outer_stack){ part.stack, first }, skips_unnamed);
	choose_frames(&all, most_frames);
	for (const struct candidate *item = all.items; item < all.items + all.count; item++) {
		const struct interned_frame *frame = profile_frame(profile, part.stack, item->depth);
		const char *name = profile_text(profile, frame->name);
		struct source_line place = line_of(part, item->depth);

		if (!item->is_shown) {
			APPEND(&line, "%s", item > all.items && item[-1].is_shown ? " < ..." : "");
			continue;
		}
		APPEND(&line, "%s%.*s%s%s", item > all.items ? " < " : "", LONGEST_NAME, name,
		       strlen(name) > LONGEST_NAME ? ".." : "",
		       frame->is_kernel && !item->depth && *name != '[' ? " [kernel]" : "");
		/* One line is enough to find the place. */
		if (item->is_application && place.line && !has_line)
			APPEND(&line, " (%.*s:%u)", LONGEST_NAME,
			       basename(profile_text(profile, place.source)), place.line);
		has_line |= item->is_application && place.line;
	}
	return line;
}

struct stack_line stack_line(const struct profile *profile, const struct profile_stack *stack,
			     size_t most_frames)
{
	return line_from(profile, (struct outer_stack){ .stack = stack }, 0, most_frames, false);
}

struct stack_line stack_line_of_application(const struct profile *profile, struct outer_stack part,
					    size_t most_frames)
{
	size_t depth = part.stack->depth, first = depth, first_named = depth;

	for (size_t i = part.first; i < depth; i++) {
		const char *name = profile_text(profile, profile_frame(profile, part.stack, i)->name);

		if (frame_layer(profile, part.stack, i) == LAYER_SYSTEM)
			continue;
		/* The frames inside a known place are the same for all of its callers. */
		if (known_place_of_function(name)) {
			first_named = i;
			break;
		}
		first = MIN(first, i);
		first_named = is_named(name) ? MIN(first_named, i) : first_named;
	}
	first = first_named < depth ? first_named : first < depth ? first : part.first;
	return line_from(profile, part, first, most_frames, first_named < depth);
}

struct stack_line stack_counts_line(const struct stack_counts *counts)
{
	double per_cent = 100.0 / (double)MAX(counts->all, 1);
	struct stack_line line = { "" };
	bool has_faults = false;

	APPEND(&line, "%s sample%s", units_count(counts->all).text, plural(counts->all));
	if (counts->all)
		APPEND(&line, ", %.1f%% whole", per_cent * (double)counts->by_ending[ENDING_WHOLE]);
	for (enum stack_ending ending = ENDING_WHOLE + 1; ending < ENDING_COUNT; ending++) {
		if (counts->by_ending[ending])
			APPEND(&line, "%s%.1f%% %s", has_faults ? ", " : " (",
			       per_cent * (double)counts->by_ending[ending], stack_ending_name(ending));
		has_faults |= counts->by_ending[ending] > 0;
	}
	APPEND(&line, "%s", has_faults ? ")" : "");
	return line;
}

void json_stack(struct json *json, const char *key, const struct profile *profile,
		const struct profile_stack *stack)
{
	json_outer_stack(json, key, profile, (struct outer_stack){ stack, 0 });
}

void json_outer_stack(struct json *json, const char *key, const struct profile *profile,
		      struct outer_stack part)
{
	json_begin_array(json, key);
	for (size_t i = part.first; i < part.stack->depth; i++)
		json_string(json, NULL, profile_text(profile, profile_frame(profile, part.stack, i)->name));
	json_end_array(json);
}

void json_stack_sources(struct json *json, const struct profile *profile, struct outer_stack part)
{
	if (!part.stack || !part.stack->lines)
		return;
	json_begin_array(json, "sources");
	for (size_t i = part.first; i < part.stack->depth; i++) {
		struct source_line line = line_of(part, i);

		json_begin_object(json, NULL);
		json_string(json, "source", profile_text(profile, line.source));
		if (line.line)
			json_uint(json, "line", line.line);
		else
			json_string(json, "line", NULL);
		json_bool(json, "inlined", line.is_inlined);
		json_end_object(json);
	}
	json_end_array(json);
}
