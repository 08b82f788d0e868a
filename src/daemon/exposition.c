#include "daemon/exposition.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

void exposition_declare(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_label(FILE *out, const char *label, const char *value)
{
	char escaped[TEXT_LINE_SIZE];

	fprintf(out, "%s=\"", label);
	for (value = text_escape(value, escaped, sizeof(escaped)); *value; value++) {
		if (*value == '\\' || *value == '"')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputc('"', out);
}

void exposition_begin(FILE *out, const char *name, const char *label, const char *value)
{
	fprintf(out, "%s{", name);
	put_label(out, label, value);
}

void exposition_label(FILE *out, const char *label, const char *value)
{
	fputc(',', out);
	put_label(out, label, value);
}

void exposition_seconds(FILE *out, const char *before, uint64_t ns)
{
	fprintf(out, "%s %" PRIu64 ".%09" PRIu64 "\n", before, ns / NS_PER_S, ns % NS_PER_S);
}
