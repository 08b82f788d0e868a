#include "base/text.h"
#include "fake_jvm.h"
#include "unit.h"

#define WHOLE "org.App.leaf:303 inlined < org.App.work:300 < org.App.main:301"
#define UNKNOWN "[unknown Java method]:0"

enum {
	WORK_SP = FAKE_STACK + 0x10
};

static struct fake_jvm jvm;

static void start(uint32_t version)
{
	fake_jvm_init(&jvm, version);
	fake_jvm_attach(&jvm);
}

static int stop(void **state)
{
	fake_jvm_release(&jvm);
	return 0;
}

static uint64_t now(void)
{
	return clock_kernel_ns(0);
}

static uint64_t just_after_last_walk(void)
{
	return ((struct jvm *)jvm.space.runtimes[RUNTIME_hotspot])->polled_at + 1;
}

static const char *frames_at(uint64_t pc, uint64_t sp, uint64_t time)
{
	static char text[256];
	struct unwind_state state = { .pc = pc,
				      .registers = { [REGISTER_SP] = sp, [REGISTER_FP] = FAKE_MAIN_FP } };
	enum runtime_step step = fake_jvm_walk(&jvm, state, time);

	*text = '\0';
	for (const struct stack_frame *frame = jvm.list.frames; frame < jvm.list.frames + jvm.list.depth;
	     frame++)
		text_append(text, sizeof(text), "%s%s:%u%s", *text ? " < " : "", frame->name, frame->line,
			    frame->is_inlined ? " inlined" : "");
	if (step != STEP_TO_CALLER || jvm.walk.state.pc != FAKE_NATIVE + 1)
		text_append(text, sizeof(text), " < ?");
	return text;
}

static const char *frames(uint64_t time)
{
	return frames_at(FAKE_BODY, WORK_SP, time);
}

TEST(both_versions_give_methods_and_lines)
{
	start(17);
	assert_string_equal(frames(now()), WHOLE);
	assert_string_equal(jvm.list.frames[0].source, "org/App.java");
	stop(state);
	start(21);
	assert_string_equal(frames(now()), WHOLE);
}

TEST(an_unknown_version_is_declined)
{
	start(25);
	assert_string_equal(frames(now()), " < ?");
	assert_int_equal(((struct jvm *)jvm.space.runtimes[RUNTIME_hotspot])->status, JVM_UNKNOWN);
}

TEST(a_later_call_lends_no_inlined_method_but_a_loop_does)
{
	start(17);
	*fake_at(&jvm, FAKE_NMETHOD + 0x200 + 16 + 4) =
		1; /* The outer scope has variables, as at a safepoint. */
	assert_string_equal(frames(now()), "org.App.work:300 < org.App.main:301");
	/* These are a poll, and a jump back. */
	memcpy(fake_at(&jvm, FAKE_CALL_END), "\x41\x85\x02\x7c\xe0", 6);
	assert_string_equal(frames(now()), WHOLE);
}

TEST(a_partial_frame_leads_to_its_caller)
{
	const char *expected = "org.App.work:0 < org.App.main:301";

	start(17);
	assert_string_equal(frames_at(FAKE_NMETHOD + FAKE_CODE_OFFSET, WORK_SP + FAKE_FRAME_SIZE - 8, now()),
			    expected);
	*fake_at(&jvm, FAKE_BODY) = 0x5d; /* This is "pop rbp". */
	assert_string_equal(frames_at(FAKE_BODY, WORK_SP + FAKE_FRAME_SIZE - 16, now()), expected);
}

TEST(a_frame_that_awaits_deoptimization_keeps_its_place)
{
	start(17);
	FAKE_PUT(&jvm, WORK_SP - 8, FAKE_BODY + 0x40, 0, FAKE_CALL_END);
	assert_string_equal(frames_at(FAKE_STUB + FAKE_CODE_OFFSET, WORK_SP - 8, now()),
			    "[vtable chunks]:0 < " WHOLE);
}

TEST(code_that_is_replaced_lends_no_name)
{
	start(17);
	assert_string_equal(frames(now()), WHOLE);

	uint64_t before = just_after_last_walk();

	FAKE_PUT(&jvm, FAKE_NMETHOD + 16 + fake_layout.nmethod_id, 8);
	FAKE_PUT(&jvm, FAKE_NMETHOD + 0x200, fake_method(2), fake_method(1));
	assert_string_equal(frames(before), UNKNOWN " < org.App.main:301");
	assert_int_equal(ledger_get(&jvm.ledger, LEFT_OUT_JAVA_NAMES), 1);
	assert_string_equal(frames(now()), "org.App.work:302 inlined < org.App.leaf:300 < org.App.main:301");
}

TEST(code_that_is_freed_has_no_name)
{
	start(17);
	assert_string_equal(frames(now()), WHOLE);
	*fake_at(&jvm, FAKE_NMETHOD + fake_layout.block_is_used) = 0;
	assert_string_equal(frames(now()), UNKNOWN " < ?");
}

TEST(a_class_in_the_place_of_an_unloaded_one_lends_no_name)
{
	start(21);
	assert_string_equal(frames(now()), WHOLE);

	uint64_t before = just_after_last_walk();

	FAKE_PUT(&jvm, FAKE_UNLOADED, 1);
	FAKE_PUT(&jvm, FAKE_LOADER_MARK, 0x4321 << 8 | 1);
	memcpy(fake_at(&jvm, FAKE_CLASS_NAME + 6), "New", 4);
	assert_string_equal(frames(before), UNKNOWN " inlined < " UNKNOWN " < " UNKNOWN);
	assert_string_equal(frames(now()), "org.New.leaf:303 inlined < org.New.work:300 < org.New.main:301");
}

TEST(a_class_that_is_read_after_its_unloading_lends_no_name)
{
	uint8_t *is_unloaded = fake_at(&jvm, FAKE_CLASS + 16 + fake_layout.loader_is_hidden - 1);

	start(21);
	assert_string_equal(frames(now()), WHOLE);
	FAKE_PUT(&jvm, FAKE_UNLOADED, 1);
	*is_unloaded = 1;
	assert_string_equal(frames(just_after_last_walk()), UNKNOWN " inlined < " UNKNOWN " < " UNKNOWN);
	*is_unloaded = 0;
	FAKE_PUT(&jvm, FAKE_LOADER_MARK, 0x4321 << 8 | 1);
	memcpy(fake_at(&jvm, FAKE_CLASS_NAME + 6), "New", 4);
	assert_string_equal(frames(now()), "org.New.leaf:303 inlined < org.New.work:300 < org.New.main:301");
}

TEST(the_unloading_of_other_classes_costs_no_name)
{
	start(21);
	assert_string_equal(frames(now()), WHOLE);

	uint64_t before = just_after_last_walk();

	FAKE_PUT(&jvm, FAKE_UNLOADED, 1);
	assert_string_equal(frames(before), WHOLE);
}

TEST(a_process_that_has_ended_keeps_the_names_that_were_just_checked)
{
	start(17);
	assert_string_equal(frames(now()), WHOLE);
	jvm.is_gone = true;
	assert_string_equal(frames(just_after_last_walk()), WHOLE);
	assert_string_equal(frames(now() + 2 * NS_PER_S), UNKNOWN " < org.App.main:301");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(both_versions_give_methods_and_lines, stop),
		cmocka_unit_test_teardown(an_unknown_version_is_declined, stop),
		cmocka_unit_test_teardown(a_later_call_lends_no_inlined_method_but_a_loop_does, stop),
		cmocka_unit_test_teardown(a_partial_frame_leads_to_its_caller, stop),
		cmocka_unit_test_teardown(a_frame_that_awaits_deoptimization_keeps_its_place, stop),
		cmocka_unit_test_teardown(code_that_is_replaced_lends_no_name, stop),
		cmocka_unit_test_teardown(code_that_is_freed_has_no_name, stop),
		cmocka_unit_test_teardown(a_class_in_the_place_of_an_unloaded_one_lends_no_name, stop),
		cmocka_unit_test_teardown(a_class_that_is_read_after_its_unloading_lends_no_name, stop),
		cmocka_unit_test_teardown(the_unloading_of_other_classes_costs_no_name, stop),
		cmocka_unit_test_teardown(a_process_that_has_ended_keeps_the_names_that_were_just_checked,
					  stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
