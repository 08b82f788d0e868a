/* Any bytes as patterns of events, as a filter, and as a record with every kind of field. */
#include "ftrace/choice.h"
#include "ftrace/filter.h"
#include "ftrace/record_decode.h"
#include "model/model.h"
#include "symbols/symbols.h"

#define FIELD(declaration, offset, size)                                                                     \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:1;\n"

// clang-format off
static const char format_text[] = "name: sample\nID: 1\nformat:\n" FIELD("int common_pid", 4, 4) "\n"
	FIELD("int n", 8, 4) FIELD("char c", 12, 1) FIELD("char name[3]", 13, 3) FIELD("const char * s", 16, 8)
	FIELD("__data_loc char[] d", 24, 4) FIELD("__rel_loc u64[] r", 28, 4) FIELD("__data_loc cpumask_t m", 32, 4)
	FIELD("__data_loc u8[] a", 36, 4) FIELD("void * f", 40, 8)
	"\nprint fmt: \"%s %pISpc %pS %s\", REC->s, __get_dynamic_array(a), REC->f, "
	"__print_flags(REC->n, \"|\", { 1, \"A\" }, { 6, \"B\" })\n";
// clang-format on

static struct tracefs_event events[] = { { "irq", "softirq_entry", "irq/softirq_entry" },
					 { "signal", "signal_deliver", "signal/signal_deliver" } };

static const struct symbols no_symbols;
static const struct symbolizer symbolizer = { symbols_find_name, &no_symbols };

static void try_filter(const char *text, const struct format *format)
{
	struct tracepoint_plan plan = { 0 };
	struct globs globs = { 0 };

	filter_compile(text, format, &plan, &globs, NULL);
	free(globs.items);
	/* The verifier would refuse a jump that does not go forward. */
	for (size_t i = 0; i < plan.test_count; i++)
		if (plan.tests[i].next[0] <= i || plan.tests[i].next[1] <= i)
			abort();
}

static void try_patterns(const char *text)
{
	struct tracefs tracefs = { .events = events, .count = ARRAY_SIZE(events) };
	enum selection selections[ARRAY_SIZE(events)];
	struct warnings warnings = { 0 };
	const char *filter;

	choice_select(&tracefs, text, selections, &filter, &warnings, NULL);
	choice_exclude(&tracefs, text, selections, &warnings, NULL);
	warnings_release(&warnings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct model model;
	static struct record_decoder decoder;
	SCOPED(free) char *text = strndup((const char *)data, size);
	struct format *format = NULL;
	char buffer[VALUE_TEXT_SIZE];

	if (!decoder.format && (format_parse(&(struct format_parser){ .strings = &model.strings }, "test",
					     format_text, &format, NULL) < 0 ||
				!record_decoder_init(&decoder, format, model_tracepoints(&model))))
		abort();
	if (!text)
		return 0;
	try_filter(text, decoder.format);
	try_patterns(text);

	SCOPED(free)
	struct tracepoint *tracepoint =
		size >= decoder.format->fixed_size ? record_decode(&decoder, &symbolizer, data, size) : NULL;

	for (size_t i = 0; tracepoint && i < tracepoint->count; i++)
		tracepoint_value_text(tracepoint, &tracepoint->values[i], buffer);
	return 0;
}
