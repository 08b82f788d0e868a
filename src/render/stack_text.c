#include "render/stack_text.h"

#include "analysis/known_places.h"
#include "base/units.h"
#include "render/page.h"

enum {
	LONGEST_NAME = 60
};

/* A frame with no symbol is called by its file and an offset. */
static bool is_named(const char *name)
{
	return !strstr(name, "+0x");
}

static struct stack_line line_from(const struct profile *profile, const struct profile_stack *stack,
				   size_t first, size_t most_frames, bool skips_unnamed)
{
	struct stack_line line = { "" };
	bool has_user_code = false;
	size_t shown = 0;

	for (size_t i = 0; i < stack->depth; i++)
		has_user_code |= profile_is_user_code(profile, profile_frame(profile, stack, i));
	for (size_t i = first; i < stack->depth; i++) {
		const struct interned_frame *frame = profile_frame(profile, stack, i);
		const char *name = profile_text(profile, frame->name);

		/* A waker's innermost kernel frame is always the same, so it is left out too. */
		if (frame->is_kernel && has_user_code && (i || stack->kind == STACK_WAKER))
			continue;
		if (skips_unnamed && !is_named(name))
			continue;
		if (shown++ == most_frames) {
			APPEND(&line, " < ...");
			break;
		}
		APPEND(&line, "%s%.*s%s%s", shown > 1 ? " < " : "", LONGEST_NAME, name,
		       strlen(name) > LONGEST_NAME ? ".." : "",
		       frame->is_kernel && !i && *name != '[' ? " [kernel]" : "");
	}
	return line;
}

struct stack_line stack_line(const struct profile *profile, const struct profile_stack *stack,
			     size_t most_frames)
{
	return line_from(profile, stack, 0, most_frames, false);
}

static bool is_application(const struct profile *profile, const struct interned_frame *frame)
{
	const char *file = basename(profile_text(profile, frame->file));

	return profile_is_user_code(profile, frame) && !text_starts_with(file, "libc.so") &&
	       !text_starts_with(file, "libpthread") && !text_starts_with(file, "ld-musl") &&
	       strcmp(file, "[vdso]") != 0;
}

struct stack_line stack_line_of_application(const struct profile *profile, struct outer_stack part,
					    size_t most_frames)
{
	size_t depth = part.stack->depth, first = depth, first_named = depth;

	for (size_t i = part.first; i < depth; i++) {
		const struct interned_frame *frame = profile_frame(profile, part.stack, i);
		const char *name = profile_text(profile, frame->name);

		if (!is_application(profile, frame))
			continue;
		/* The frames inside a known place are the same for all of its callers. */
		if (known_place_of_function(name))
			return line_from(profile, part.stack, i, most_frames, true);
		first = MIN(first, i);
		first_named =
			is_named(name) && strcmp(name, "_start") != 0 ? MIN(first_named, i) : first_named;
	}
	return line_from(profile, part.stack,
			 first_named < depth ? first_named
			 : first < depth     ? first
					     : part.first,
			 most_frames, first_named < depth);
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
