/* Folded stacks: a line for each, with its frames from the outermost on, and its weight. */
#include <inttypes.h>

#include "base/text.h"
#include "profile/plain_formats.h"
#include "profile/profiles.h"

/* A semicolon would start another frame. */
static void put_folded_name(FILE *out, const char *name)
{
	char escaped[2 * TEXT_LINE_SIZE];

	for (const char *next = text_escape(name, escaped, sizeof(escaped)); *next; next++)
		fputc(*next == ';' ? ':' : *next, out);
}

static bool folded_write(struct profile_export *export, FILE *out)
{
	struct profile *profile = &export->profile;
	uint64_t weight = 0;

	for (size_t i = 0; i < profile->stack_count; i++) {
		const struct profile_stack *stack = profile->stacks[i];

		/* Functions of one name in two files make one line. */
		weight += profile_weight(stack);
		if (i + 1 < profile->stack_count &&
		    !profile_compare_names(&profile->stacks[i], &profile->stacks[i + 1], profile))
			continue;
		put_folded_name(out, profile_text(profile, stack->label));
		for (size_t depth = stack->depth; depth--;) {
			const struct interned_frame *frame = profile_frame(profile, stack, depth);

			fputc(';', out);
			put_folded_name(out, profile_text(profile, frame->name));
			fputs(frame->is_kernel ? "_[k]" : "", out);
		}
		fprintf(out, " %" PRIu64 "\n", weight);
		weight = 0;
	}
	return true;
}

static bool end(struct export_job *job)
{
	return profiles_end(job, folded_write);
}

const struct export_format export_folded = {
	.name = "folded",
	.extensions = EXTENSIONS(".folded"),
	PROFILE_STEPS,
	.end = end,
};
