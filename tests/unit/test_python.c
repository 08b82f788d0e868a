/* What no interpreter of Debian's shows: other builds, broken memory, and rare places to be sampled in. */
#include "base/text.h"
#include "symbols/python_layout.h"
#include "symbols/python_lines.h"
#include "symbols/python_merge.h"
#include "unit.h"

enum {
	/* Every object takes this much. The first is the runtime. */
	OBJECT_SIZE = 256,
	THREAD_POINTER = 0x70000
};

struct interpreter {
	uint8_t memory[64 * OBJECT_SIZE];
	uint64_t used;
	uint64_t thread;
	struct python_process process;
	struct frame_list list;
	struct ledger ledger;
	enum stack_ending ending;
	bool is_named;
	char names[256]; /* The first names of the merged stack. */
};

static struct data_symbol *with_symbol(struct data_symbol *list, const char *name, const void *bytes,
				       size_t size)
{
	struct data_symbol *symbol = malloc(sizeof(*symbol) + size);

	REQUIRE(symbol);
	*symbol = (struct data_symbol){ list, name, .byte_count = size };
	memcpy(symbol->bytes, bytes, size);
	return symbol;
}

/* `marker` is the symbol that tells the version. */
static enum python_build build_of(const char *marker, uint64_t version, bool is_free_threaded,
				  struct python_process *process)
{
	uint64_t runtime[128] = { 0, version, is_free_threaded };

	memcpy(runtime, "xdebugpy", sizeof(*runtime));

	struct data_symbol *symbols = with_symbol(NULL, "PyCode_Type", "", 1);

	symbols = with_symbol(symbols, "_PyRuntime", runtime, sizeof(runtime));
	symbols = with_symbol(symbols, marker, &version, sizeof(version));

	enum python_build build = python_layout_find(symbols, 0, process);

	elf_data_free(symbols);
	return build;
}

TEST(only_releases_with_a_known_layout_are_walked)
{
	struct python_process process;

	assert_int_equal(build_of("Py_Version", 0x030e00f0, false, &process), PYTHON_KNOWN);
	assert_int_equal(build_of("Py_Version", 0x030e00c1, false, &process), PYTHON_KNOWN);
	assert_int_equal(build_of("Py_Version", 0x030e00b4, false, &process), PYTHON_UNKNOWN_VERSION);
	assert_int_equal(build_of("Py_Version", 0x030f00f0, false, &process), PYTHON_UNKNOWN_VERSION);
	assert_int_equal(build_of("Py_Version", 0x040b00f0, false, &process), PYTHON_UNKNOWN_VERSION);
	assert_int_equal(build_of("Py_Version", 0x030d02f0, true, &process), PYTHON_FREE_THREADED);
	assert_int_equal(build_of("PyExc_BaseExceptionGroup", 0, false, &process), PYTHON_UNKNOWN_VERSION);
	assert_int_equal(build_of("of_python_3_7", 0, false, &process), PYTHON_UNKNOWN_VERSION);
}

TEST(a_line_beyond_a_cut_table_is_not_guessed)
{
	/* Each puts the first two instructions on line 10, and has nothing certain for the tenth. */
	static const uint8_t steps[] = { 4, 1 }, ranges[] = { 4, 0 }, entries[] = { 0x81, 0, 0xf0, 0x41 };
	const struct python_line_table tables[] = { { 9, 10, steps, sizeof(steps), true },
						    { 10, 10, ranges, sizeof(ranges), true },
						    { 11, 10, entries, sizeof(entries), true } };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		assert_int_equal(python_lines_find(&tables[i], 1), 10);
		assert_int_equal(python_lines_find(&tables[i], 9), PYTHON_LINE_CUT_OFF);
	}
}

static uint64_t add_object(struct interpreter *python)
{
	return python->used += OBJECT_SIZE;
}

static void put(struct interpreter *python, uint64_t address, uint64_t word)
{
	memcpy(python->memory + address, &word, sizeof(word));
}

static uint64_t link_to(struct interpreter *python, uint64_t from, enum python_field field, uint64_t to)
{
	put(python, from + python->process.offsets[field], to);
	return to;
}

/* Makes a CPython 3.9 with one thread. */
static struct interpreter *interpreter_new(void)
{
	struct interpreter *python = calloc(1, sizeof(*python));

	REQUIRE(python && build_of("Py_GenericAliasType", 0, false, &python->process) == PYTHON_KNOWN);

	uint64_t first = link_to(python, 0, PYTHON_RUNTIME_INTERPRETERS, add_object(python));

	python->thread = link_to(python, first, PYTHON_INTERPRETER_THREADS, add_object(python));
	link_to(python, python->thread, PYTHON_THREAD_ID, THREAD_POINTER);
	return python;
}

/* Adds the caller of `callee`, or the innermost frame for 0. The function's name is one letter. */
static uint64_t add_frame(struct interpreter *python, uint64_t callee, char name, const char *type_name)
{
	uint64_t frame = link_to(python, callee ? callee : python->thread,
				 callee ? PYTHON_FRAME_CALLER : PYTHON_THREAD_FRAME, add_object(python));
	uint64_t code = link_to(python, frame, PYTHON_FRAME_CODE, add_object(python)),
		 type = add_object(python);
	uint64_t string = link_to(python, code, PYTHON_CODE_NAME, add_object(python));

	put(python, code + 8, type);
	put(python, type + 24, type + 32);
	memcpy(python->memory + type + 32, type_name, strlen(type_name) + 1);
	put(python, string + 16, 1);
	put(python, string + 32, 0x64);
	put(python, string + python->process.offsets[PYTHON_ASCII_DATA], (uint64_t)name);
	return frame;
}

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct interpreter *python = context;

	if (address > sizeof(python->memory) - size)
		return false;
	memcpy(bytes, python->memory + address, size);
	return true;
}

/*
 * Each letter of `native` is a frame, innermost first. `E` is the function that runs Python frames, and `C`
 * its unnamed cold part. `u` is another unnamed function of the interpreter's, and a digit is in a library.
 */
static void merge(struct interpreter *python, const char *native)
{
	struct address_spaces spaces = { .dso_cache.calls.ledger = &python->ledger,
					 .memory = { .fake = read_memory, .fake_context = python } };
	struct stack_record record = { .thread_pointer = THREAD_POINTER };
	struct address_space space = { 0 };
	struct walk walk = { .record = &record, .spaces = &spaces, .space = &space, .list = &python->list };
	struct native_step items[16];
	struct native_steps steps = { .items = items };
	struct python_stack stack = { 0 };

	for (uint64_t sp = 0; *native; sp += strchr("EC", *native++) ? 160 : 32) {
		enum native_role role = strchr("Cu", *native) ? NATIVE_UNNAMED : NATIVE_FOREIGN;

		items[steps.count++] = (struct native_step){ sp, (uint32_t)walk.list->depth,
							     *native == 'E' ? NATIVE_EVALUATES : role };
		frame_list_add(walk.list, frame_named(frame_list_text(walk.list, "%c", *native), "file"));
	}
	python_stack_read(&stack, &walk, &python->process, &(uint64_t){ 0 });
	python->is_named = python_merge(&walk, &stack, &steps);
	python->ending = walk.list->is_full ? ENDING_TOO_DEEP : walk.state.ending;
	for (size_t i = 0; i < walk.list->depth; i++)
		text_append(python->names, sizeof(python->names), "%s", walk.list->frames[i].name);
	python_stack_release(&stack);
	process_memory_release(&spaces.memory);
}

static void assert_merged(const char *native, const char *expected)
{
	SCOPED(free) struct interpreter *python = interpreter_new();

	add_frame(python, add_frame(python, add_frame(python, 0, 'a', "code"), 'b', "code"), 'c', "code");
	merge(python, native);
	assert_string_equal(python->names, expected);
	assert_true(python->is_named);
}

TEST(a_cold_part_runs_a_frame_too)
{
	assert_merged("uEu1uCu2uEu3", "a1b2c3");
}

TEST(an_evaluation_that_has_only_begun_has_no_frame)
{
	assert_merged("Eu1uEu2EE3", "E1a2bc3");
}

TEST(a_generator_that_an_exception_passes_has_no_evaluation)
{
	assert_merged("Eu1uE2", "ab1c2");
}

TEST(an_object_that_is_no_code_ends_the_stack)
{
	SCOPED(free) struct interpreter *python = interpreter_new();

	add_frame(python, add_frame(python, 0, 'a', "code"), 'b', "codec");
	merge(python, "EE1");
	assert_string_equal(python->names, "aE1");
	assert_false(python->is_named);
	assert_int_equal(python->ending, ENDING_NO_MEMORY);
}

TEST(frames_in_a_circle_are_too_deep)
{
	SCOPED(free) struct interpreter *python = interpreter_new();
	uint64_t frame = add_frame(python, 0, 'a', "code");

	link_to(python, frame, PYTHON_FRAME_CALLER, frame);
	merge(python, "E1");
	assert_int_equal(python->ending, ENDING_TOO_DEEP);
}

TEST(another_threads_frames_are_never_taken)
{
	SCOPED(free) struct interpreter *python = interpreter_new();

	add_frame(python, 0, 'a', "code");
	link_to(python, python->thread, PYTHON_THREAD_ID, 2 * THREAD_POINTER);
	link_to(python, python->thread, PYTHON_THREAD_NEXT, python->thread);
	merge(python, "E1");
	assert_string_equal(python->names, "E1");
	assert_false(python->is_named);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_releases_with_a_known_layout_are_walked),
		cmocka_unit_test(a_line_beyond_a_cut_table_is_not_guessed),
		cmocka_unit_test(a_cold_part_runs_a_frame_too),
		cmocka_unit_test(an_evaluation_that_has_only_begun_has_no_frame),
		cmocka_unit_test(a_generator_that_an_exception_passes_has_no_evaluation),
		cmocka_unit_test(an_object_that_is_no_code_ends_the_stack),
		cmocka_unit_test(frames_in_a_circle_are_too_deep),
		cmocka_unit_test(another_threads_frames_are_never_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
