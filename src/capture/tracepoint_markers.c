#include "capture/tracepoint_markers.h"

#include <ctype.h>

#include "event/tracepoint_builder.h"
#include "tracepoint_records.h"

/* Perfetto reads every typed print as atrace's syntax: other text is an error to it, or even ends a slice. */
static bool is_atrace(const char *text)
{
	return strcmp(text, "E") == 0 || strcmp(text, "E\n") == 0 ||
	       (*text && strchr("BECISFGHN", *text) && text[1] == '|' && isdigit((unsigned char)text[2]));
}

struct tracepoint *marker_decode(const struct record_decoder *decoder, const uint8_t *raw, size_t size)
{
	const struct marker_fields *fields = (const void *)(raw + COMMON_FIELDS_SIZE);
	size_t copied = size - COMMON_FIELDS_SIZE - sizeof(*fields);
	char text[TRACEPOINT_RAW_LIMIT], *rest = text;
	struct tracepoint_builder builder;

	snprintf(text, sizeof(text), "%.*s", (int)copied, (const char *)(fields + 1));
	tracepoint_builder_begin(&builder);
	builder.truncated = DYNAMIC_SIZE(fields->text) > copied;
	/* A program in a pid namespace names itself by an id that the trace does not use. */
	if (is_atrace(text) && text[1] == '|' && strtol(text + 2, NULL, 10) == fields->own_pid) {
		tracepoint_builder_put(&builder, "%c|%d", text[0], fields->pid);
		rest += 2 + strspn(text + 2, "0123456789");
	}
	tracepoint_builder_put_bytes(&builder, rest, strlen(rest));
	/* ftrace ends every marker with a newline. */
	if (!*rest || strchr(rest, '\0')[-1] != '\n')
		tracepoint_builder_put(&builder, "\n");
	tracepoint_builder_add_text(&builder, decoder->places[0], 0);
	return tracepoint_builder_finish(&builder, decoder->type, is_atrace(text));
}
