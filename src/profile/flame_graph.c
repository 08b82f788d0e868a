/* A flame graph in one SVG file, with callers on top. It is readable without its script too. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "profile/plain_formats.h"
#include "profile/profiles.h"

enum {
	ROW_HEIGHT = 17,
	HEADER_HEIGHT = 56,
	/* Frames narrower than this part of the whole are left out, to keep the file quick in a browser. */
	FINEST_PART = 20000,
	/* So many characters fit the whole width, until the script has measured it. */
	STILL_CHARACTERS = 150,
	/* The whole and the thread come before the frames. */
	OUTER_LEVELS = 2
};

static const char script[] = {
#include "flame_graph.inc"
	0
};

struct level {
	uint32_t name;
	bool is_kernel;
	uint64_t start;
	struct source_line line; /* What all of its stacks agree on. */
};

struct drawing {
	const struct profile_export *export;
	FILE *out;
	uint64_t total;
	uint64_t position;
	uint64_t undrawn;
	size_t depth;
	struct level open[STACK_DEPTH_LIMIT + OUTER_LEVELS];
};

static void put_text(FILE *out, const char *text, size_t most_characters)
{
	char escaped[2 * TEXT_LINE_SIZE];

	text = text_escape(text, escaped, sizeof(escaped));
	for (size_t length; *text && most_characters--; text += length) {
		uint32_t character;

		length = MAX(text_decode_utf8(text, &character), 1);
		/* XML has no way to write these two characters. */
		if (character == 0xfffe || character == 0xffff)
			character = 0xfffd;
		if (character >= 0x80 || strchr("<>&\"", (int)character))
			fprintf(out, "&#%u;", character);
		else
			fputc((int)character, out);
	}
}

static void put_colour(const struct drawing *drawing, const struct level *level, const char *name,
		       size_t depth)
{
	static const unsigned hues[STACK_KIND_COUNT] = { 0, 195, 150 };
	unsigned hash = 0;

	for (const char *next = name; *next; next++)
		hash = hash * 31 + (unsigned char)*next;
	if (depth < OUTER_LEVELS || (*name == '[' && !level->is_kernel))
		fputs("#d4d4d4", drawing->out);
	else
		fprintf(drawing->out, "hsl(%u,80%%,%u%%)",
			hues[drawing->export->kind] + hash % 20 + (level->is_kernel ? 30 : 0),
			68 + hash / 20 % 12);
}

static void put_source(const struct drawing *drawing, struct source_line line)
{
	if (line.is_inlined)
		fputs(", inlined", drawing->out);
	if (!line.source)
		return;
	fputs(", in ", drawing->out);
	put_text(drawing->out, profile_text(&drawing->export->profile, line.source), SIZE_MAX);
	if (line.line)
		fprintf(drawing->out, ":%u", line.line);
}

static void close_level(struct drawing *drawing)
{
	size_t depth = --drawing->depth, y = HEADER_HEIGHT + depth * ROW_HEIGHT;
	const struct level *level = &drawing->open[depth];
	const char *name = depth ? profile_text(&drawing->export->profile, level->name) : "all";
	uint64_t weight = drawing->position - level->start;
	double whole = (double)MAX(drawing->total, 1), x = (double)level->start / whole,
	       width = (double)weight / whole;
	FILE *out = drawing->out;

	if (weight < drawing->total / FINEST_PART) {
		drawing->undrawn++;
		return;
	}
	fprintf(out, "<g data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\" data-depth=\"%zu\"><title>",
		level->start, weight, depth);
	put_text(out, name, SIZE_MAX);
	if (drawing->export->kind == STACK_CPU)
		fprintf(out, "\n%s samples", units_count(weight).text);
	else
		fprintf(out, "\n%s", units_duration(weight * NS_PER_US).text);
	fprintf(out, ", %.2f%%%s", 100 * width, level->is_kernel ? ", in the kernel" : "");
	put_source(drawing, level->line);
	fprintf(out, "</title><rect x=\"%.3f%%\" y=\"%zu\" width=\"%.3f%%\" height=\"%d\" fill=\"", 100 * x,
		y, 100 * width, ROW_HEIGHT - 1);
	put_colour(drawing, level, name, depth);
	fprintf(out, "\"/><text x=\"%.3f%%\" y=\"%zu\">", 100 * x, y + ROW_HEIGHT - 5);
	put_text(out, name, (size_t)(width * STILL_CHARACTERS));
	fputs("</text></g>\n", out);
}

static void add_stack(struct drawing *drawing, const struct profile_stack *stack)
{
	for (size_t depth = 1; depth < stack->depth + OUTER_LEVELS; depth++) {
		struct level level = { .name = stack->label, .start = drawing->position };
		struct level *open = &drawing->open[depth];

		if (depth >= OUTER_LEVELS) {
			size_t index = stack->depth + 1 - depth;
			const struct interned_frame *frame =
				profile_frame(&drawing->export->profile, stack, index);

			level = (struct level){ frame->name, frame->is_kernel, drawing->position,
						profile_line(stack, index) };
		}
		if (depth < drawing->depth && open->name == level.name &&
		    open->is_kernel == level.is_kernel) {
			source_line_merge(&open->line, level.line);
			continue;
		}
		while (drawing->depth > depth)
			close_level(drawing);
		drawing->open[drawing->depth++] = level;
	}
	drawing->position += profile_weight(stack);
}

static void put_header(const struct profile_export *export, size_t rows, FILE *out)
{
	static const char *const titles[STACK_KIND_COUNT] = { "On CPU", "Blocked", "Blocked, by waker" };

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style>text{font:12px monospace} #frames text{pointer-events:none} #frames g,#reset{cursor:pointer}"
		" #frames g:hover rect{stroke:#000} .outer{opacity:.5} .match rect{fill:#e060f0}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"10\" y=\"18\" style=\"font-weight:bold\">%s: %s in %s samples. Click a frame to zoom.</text>\n"
		"<foreignObject x=\"10\" y=\"26\" width=\"260\" height=\"26\"><input xmlns=\"http://www.w3.org/1999/xhtml\""
		" id=\"search\" type=\"search\" placeholder=\"Search\" style=\"width:250px\"/></foreignObject>\n"
		"<text id=\"matched\" x=\"280\" y=\"42\"/>\n"
		"<text id=\"reset\" x=\"420\" y=\"42\" fill=\"#00e\" style=\"display:none\">Reset zoom</text>\n"
		"<g id=\"frames\">\n",
		HEADER_HEIGHT + (rows + 1) * ROW_HEIGHT,
		export->of_sections ? "Sections" : titles[export->kind],
		units_duration(export->profile.ns[export->kind]).text,
		units_count(export->profile.counts[export->kind].all).text);
}

static bool flame_graph_write(struct profile_export *export, FILE *out)
{
	const struct profile *profile = &export->profile;
	struct drawing drawing = { .export = export, .out = out, .depth = 1 };
	size_t deepest = 0;

	for (size_t i = 0; i < profile->stack_count; i++) {
		drawing.total += profile_weight(profile->stacks[i]);
		deepest = MAX(deepest, profile->stacks[i]->depth);
	}
	put_header(export, deepest + OUTER_LEVELS, out);
	for (size_t i = 0; i < profile->stack_count; i++)
		add_stack(&drawing, profile->stacks[i]);
	while (drawing.depth)
		close_level(&drawing);
	fputs("</g>\n", out);
	if (drawing.undrawn)
		fprintf(out, "<text x=\"560\" y=\"42\">Too narrow to draw: %s frame%s.</text>\n",
			units_count(drawing.undrawn).text, drawing.undrawn == 1 ? "" : "s");
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	return true;
}

static bool end(struct export_job *job)
{
	return profiles_end(job, flame_graph_write);
}

const struct export_format export_svg = {
	.name = "svg",
	.extensions = EXTENSIONS(".svg"),
	PROFILE_STEPS,
	.end = end,
};
