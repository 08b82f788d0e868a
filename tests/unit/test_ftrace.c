/* Descriptors, and translation by the format files of real kernels. */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include <schedscope/ftrace.h>

#include "base/file.h"
#include "ftrace/glob.h"
#include "ftrace/record_decode.h"
#include "model/model.h"
#include "symbols/symbols.h"
#include "unit.h"

#define FUNCTION_ADDRESS 0xffffffff81001000
#define GROUP_LINE "group: "

/* One event's format, and a record that is laid out from that text with no help from our parser. */
struct sample {
	struct model model;
	char *text;
	struct record_decoder decoder;
	_Alignas(8) uint8_t raw[TRACEPOINT_MAX_SIZE];
	size_t size;
	struct tracepoint *tracepoint;
};

static const char *const kernels[] = { "5.10", "6.1", "6.1-rt", "6.12", "7.3" };
static const char *fixtures;

static struct sample *sample_from(const char *group, char *text)
{
	struct sample *sample = calloc(1, sizeof(*sample));
	struct format *format = NULL;

	REQUIRE(sample && text);
	sample->text = text;
	REQUIRE(format_parse(&(struct format_parser){ .strings = &sample->model.strings }, group, text,
			     &format, NULL) == 0);
	REQUIRE(record_decoder_init(&sample->decoder, format, model_tracepoints(&sample->model)));
	sample->size = format->fixed_size;
	return sample;
}

static struct sample *sample_of(const char *kernel, const char *group, const char *name)
{
	SCOPED(free) char *all = NULL;
	char path[PATH_MAX], heading[128];

	snprintf(path, sizeof(path), "%s/formats/%s.txt", fixtures, kernel);
	snprintf(heading, sizeof(heading), GROUP_LINE "%s\nname: %s\n", group, name);
	REQUIRE(file_read_at(AT_FDCWD, path, SIZE_MAX, &all) > 0 && strstr(all, heading));

	const char *start = strchr(strstr(all, heading), '\n') + 1, *end = strstr(start, GROUP_LINE);

	return sample_from(group, strndup(start, end ? (size_t)(end - start) : SIZE_MAX));
}

static void sample_free(struct sample *sample)
{
	free(sample->tracepoint);
	record_decoder_release(&sample->decoder);
	model_release(&sample->model);
	free(sample->text);
	free(sample);
}
DEFINE_SCOPED(struct sample, sample_free)

static void set_bytes(struct sample *sample, const char *field, const void *bytes, size_t size)
{
	char plain[64], array[64];

	snprintf(plain, sizeof(plain), " %s;\t", field);
	snprintf(array, sizeof(array), " %s[", field);

	const char *line =
		strstr(sample->text, plain) ? strstr(sample->text, plain) : strstr(sample->text, array);

	REQUIRE(line);
	memcpy(sample->raw + strtoul(strstr(line, "offset:") + strlen("offset:"), NULL, 10), bytes,
	       MIN(size, strtoul(strstr(line, "\tsize:") + strlen("\tsize:"), NULL, 10)));
}

static void set(struct sample *sample, const char *field, uint64_t value)
{
	set_bytes(sample, field, &value, sizeof(value));
}

/* `base` is what the field's offset counts from. */
static void append(struct sample *sample, const char *field, const void *bytes, size_t size, size_t base)
{
	set(sample, field, size << 16 | (sample->size - base));
	memcpy(sample->raw + sample->size, bytes, size);
	sample->size += size;
}

static const struct tracepoint *translate(struct sample *sample)
{
	struct symbol symbol = { .address = FUNCTION_ADDRESS };
	struct symbols symbols = { .items = &symbol, .count = 1, .names = (char[]){ "do_work" } };

	free(sample->tracepoint);
	sample->tracepoint =
		record_decode(&sample->decoder, &(struct symbolizer){ symbols_find_name, &symbols },
			      sample->raw, sample->size);
	REQUIRE(sample->tracepoint);
	return sample->tracepoint;
}

static void assert_shown(const struct sample *sample, const char *field, const char *expected)
{
	const struct tracepoint_value *value = tracepoint_find(sample->tracepoint, field);
	char buffer[VALUE_TEXT_SIZE];

	REQUIRE(value && tracepoint_value_text(sample->tracepoint, value, buffer));
	assert_string_equal(tracepoint_value_text(sample->tracepoint, value, buffer), expected);
}

#define FOR_EACH_KERNEL(kernel)                                                                              \
	for (const char *const *kernel = kernels; kernel < kernels + ARRAY_SIZE(kernels); kernel++)

TEST(every_descriptor_is_found_by_id_and_by_name)
{
	const struct schedscope_ftrace_event *queue =
		schedscope_ftrace_event_by_name("workqueue/workqueue_queue_work");

	assert_true(schedscope_ftrace_event_count() > 300);
	for (size_t i = 0; i < schedscope_ftrace_event_count(); i++) {
		const struct schedscope_ftrace_event *event = schedscope_ftrace_event_at(i);

		assert_ptr_equal(schedscope_ftrace_event_by_id(event->id), event);
		assert_ptr_equal(schedscope_ftrace_event_by_name(event->name), event);
		assert_non_null(event->fields[event->max_field_id].name);
	}
	REQUIRE(queue && queue->id == 59 && queue->max_field_id == 6 && !queue->fields[3].name);
	assert_string_equal(queue->fields[6].name, "workqueue");
	assert_int_equal(queue->fields[6].type, SCHEDSCOPE_FTRACE_STRING);
	assert_null(schedscope_ftrace_event_at(schedscope_ftrace_event_count()));
	assert_null(schedscope_ftrace_event_by_id(UINT32_MAX));
	assert_null(schedscope_ftrace_event_by_name("work/workqueue_queue_work"));
	assert_null(schedscope_ftrace_event_by_name("binder_transaction"));
}

TEST(an_interrupt_is_typed_with_its_dynamic_name)
{
	FOR_EACH_KERNEL(kernel) {
		SCOPED(sample_free) struct sample *entry = sample_of(*kernel, "irq", "irq_handler_entry");
		SCOPED(sample_free) struct sample *end = sample_of(*kernel, "irq", "irq_handler_exit");

		set(entry, "irq", (uint64_t)-7);
		append(entry, "name", "eth0-rx", sizeof("eth0-rx"), 0);
		assert_true(translate(entry)->typed &&
			    tracepoint_number(entry->tracepoint, "irq") == (uint64_t)-7);
		assert_shown(entry, "name", "eth0-rx");
		translate(end);
		assert_shown(end, "ret", "unhandled");
		set(end, "ret", 2);
		translate(end);
		assert_shown(end, "ret", "handled");

		entry->size -= 4;
		assert_true(translate(entry)->truncated && !entry->tracepoint->typed);
		assert_shown(entry, "name", "eth0");
	}
}

TEST(an_event_is_generic_where_its_message_would_lose_a_field)
{
	FOR_EACH_KERNEL(kernel) {
		SCOPED(sample_free)
		struct sample *work = sample_of(*kernel, "workqueue", "workqueue_queue_work");
		SCOPED(sample_free) struct sample *request = sample_of(*kernel, "block", "block_rq_issue");

		set(work, "function", FUNCTION_ADDRESS);
		assert_int_equal(translate(work)->typed, strcmp(*kernel, "5.10") != 0);
		assert_shown(work, "function", "do_work");

		set(request, "dev", 259 << 20 | 300);
		set(request, "sector", UINT64_C(1) << 40);
		set_bytes(request, "comm", "sixteen-letters!", 16);
		assert_int_equal(translate(request)->typed, !strstr(request->text, " ioprio;"));
		assert_int_equal(tracepoint_number(request->tracepoint, "dev"), makedev(259, 300));
		assert_int_equal(tracepoint_number(request->tracepoint, "sector"), UINT64_C(1) << 40);
		assert_shown(request, "dev", "259,300");
		assert_shown(request, "comm", "sixteen-letters!");
	}
}

TEST(addresses_enums_flags_and_code_read_as_the_kernel_prints_them)
{
	FOR_EACH_KERNEL(kernel) {
		SCOPED(sample_free) struct sample *socket = sample_of(*kernel, "sock", "inet_sock_set_state");
		SCOPED(sample_free) struct sample *memory = sample_of(*kernel, "kmem", "kmalloc");
		SCOPED(sample_free) struct sample *rcu = sample_of(*kernel, "rcu", "rcu_utilization");

		set(socket, "newstate", 10);
		set_bytes(socket, "saddr", (uint8_t[]){ 10, 0, 0, 200 }, 4);
		set_bytes(socket, "daddr_v6", (uint8_t[16]){ 0xfe, 0x80, [15] = 1 }, 16);
		assert_false(translate(socket)->typed);
		assert_shown(socket, "newstate", "TCP_LISTEN");
		assert_shown(socket, "saddr", "10.0.0.200");
		assert_shown(socket, "daddr_v6", "fe80::1");

		set(memory, "call_site", FUNCTION_ADDRESS + 0x1c);
		translate(memory);
		assert_shown(memory, "gfp_flags", "none");
		set(memory, "gfp_flags", 0xcc0 | 0x100 | 1U << 30);
		translate(memory);
		assert_shown(memory, "gfp_flags", "GFP_KERNEL|__GFP_ZERO|0x40000000");
		assert_shown(memory, "call_site", "do_work+0x1c");

		append(rcu, "s", "Start", sizeof("Start"), 0);
		translate(rcu);
		assert_shown(rcu, "s", "Start");
	}
}

TEST(a_mask_of_cpus_becomes_a_list)
{
	SCOPED(sample_free) struct sample *ipi = sample_of("7.3", "ipi", "ipi_send_cpumask");

	append(ipi, "cpumask", (uint64_t[]){ 0x10f, 1 }, 16, 0);
	set(ipi, "callback", 0x1234);
	translate(ipi);
	assert_shown(ipi, "cpumask", "0-3,8,64");
	assert_shown(ipi, "callback", "0x1234");
}

TEST(relative_fields_and_arrays)
{
	SCOPED(sample_free)
	struct sample *sample = sample_from(
		"user_events",
		strdup("name: sample\nID: 9\nformat:\n"
		       "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
		       "\tfield:__rel_loc char[] text;\toffset:8;\tsize:4;\tsigned:0;\n"
		       "\tfield:__data_loc u64[] wide;\toffset:12;\tsize:4;\tsigned:0;\n"
		       "\tfield:u16 narrow[2];\toffset:16;\tsize:4;\tsigned:0;\n"
		       "\tfield:u8 bytes[3];\toffset:20;\tsize:3;\tsigned:0;\n"
		       "\tfield:s8 small;\toffset:23;\tsize:1;\tsigned:1;\n\n"
		       "print fmt: \"%s %d\", __get_rel_str(text), not_understood(REC->small)\n"));

	append(sample, "text", "far", sizeof("far"), 12);
	append(sample, "wide", (uint64_t[]){ 1, UINT64_MAX }, 16, 0);
	set(sample, "narrow", 0xbeef0002);
	set(sample, "bytes", 0xff000a);
	set(sample, "small", 0x80);
	assert_false(translate(sample)->truncated);
	assert_shown(sample, "text", "far");
	assert_shown(sample, "wide", "{0x1,0xffffffffffffffff}");
	assert_shown(sample, "narrow", "{0x2,0xbeef}");
	assert_shown(sample, "bytes", "0a00ff");
	assert_int_equal(tracepoint_number(sample->tracepoint, "small"), (uint64_t)-128);
}

TEST(globs_match_what_the_c_library_matches)
{
	static const char *const parts[] = {
		"a", "b", "-", "*", "?", "[ab]", "[!a]", "[a-c]", "[]-]", "\\*"
	};
	uint64_t seed = 1, matches = 0;

	for (int round = 0; round < 20000; round++) {
		char pattern[64] = "", text[8] = "", *end = pattern;
		struct globs globs = { 0 };
		uint64_t reached = 1;

		for (uint32_t count = random_below(&seed, 5); count; count--)
			end = stpcpy(end, parts[random_below(&seed, ARRAY_SIZE(parts))]);
		REQUIRE(globs_add(&globs, pattern, strlen(pattern), false, NULL) == 0);
		for (size_t i = 0, length = random_below(&seed, 5); i < length; i++) {
			text[i] = "abc-*]"[random_below(&seed, 6)];
			reached = glob_advance(globs.items, reached, (uint8_t)text[i]);
		}
		assert_int_equal((reached & globs.items->last) != 0, fnmatch(pattern, text, 0) == 0);
		matches += (reached & globs.items->last) != 0;
		free(globs.items);
	}
	assert_true(matches > 1000);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_descriptor_is_found_by_id_and_by_name),
		cmocka_unit_test(an_interrupt_is_typed_with_its_dynamic_name),
		cmocka_unit_test(an_event_is_generic_where_its_message_would_lose_a_field),
		cmocka_unit_test(addresses_enums_flags_and_code_read_as_the_kernel_prints_them),
		cmocka_unit_test(a_mask_of_cpus_becomes_a_list),
		cmocka_unit_test(relative_fields_and_arrays),
		cmocka_unit_test(globs_match_what_the_c_library_matches),
	};

	fixtures = argc > 1 ? argv[1] : "tests/fixtures";
	return cmocka_run_group_tests(tests, NULL, NULL);
}
