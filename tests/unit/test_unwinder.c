#include "script.h"
#include "symbols/unwinder.h"
#include "unit.h"

enum {
	RECURSION = 0x1000,
	INTERRUPT_ENTRY = 0x2000
};

/* Traces a kernel thread's stack of `depth` frames. Unless `entry` is 0, that one enters an interrupt. */
static struct stack *trace_kernel(size_t limit, size_t depth, size_t entry)
{
	SCOPED(free) struct unwinder *unwinder = calloc(1, sizeof(*unwinder));
	struct stack_record record = { .kernel_size = (int32_t)(depth * sizeof(uint64_t)),
				       .flags = entry ? STACK_IN_INTERRUPT : 0 };
	struct symbols kernel = { 0 };

	REQUIRE(unwinder);
	REQUIRE(symbols_add(&kernel, (struct symbol){ .address = RECURSION }, "recurse", strlen("recurse")));
	REQUIRE(symbols_add(&kernel, (struct symbol){ .address = INTERRUPT_ENTRY }, "__do_softirq",
			    strlen("__do_softirq")));
	for (size_t i = 0; i < depth; i++)
		record.kernel[i] = (entry && i == entry ? INTERRUPT_ENTRY : RECURSION) + 1;
	unwinder->kernel = &kernel;
	unwinder->kernel_frame_limit = limit;

	struct stack *stack = unwinder_run(unwinder, &record, NULL);

	symbols_release(&kernel);
	REQUIRE(stack);
	return stack;
}

TEST(kernel_frames_that_reach_either_limit_are_incomplete)
{
	static const size_t limits[] = { 16, KERNEL_FRAME_LIMIT, 1000 };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		size_t most = MIN(limits[i], KERNEL_FRAME_LIMIT);
		SCOPED(free) struct stack *cut = trace_kernel(limits[i], most, 0);
		SCOPED(free) struct stack *whole = trace_kernel(limits[i], most - 1, 0);

		assert_int_equal(cut->ending, ENDING_TOO_DEEP);
		assert_int_equal(cut->depth, most + 1);
		assert_string_equal(cut->frames[most].name, "[incomplete: too deep]");
		assert_int_equal(whole->ending, ENDING_WHOLE);
		assert_int_equal(whole->depth, most - 1);
	}
}

TEST(an_interrupt_is_whole_however_deep_the_code_under_it)
{
	SCOPED(free) struct stack *stack = trace_kernel(KERNEL_FRAME_LIMIT, KERNEL_FRAME_LIMIT, 5);

	assert_int_equal(stack->ending, ENDING_WHOLE);
	assert_int_equal(stack->depth, 6);
}

static void block_until(struct model *model, uint64_t end)
{
	script_switch(model, end - 100, 0, 7, 1, 0);
	script_waking(model, end, 0, 7, 0);
	script_switch(model, end + 10, 0, 0, 0, 7);
}

static void send_block_stack(struct model *model, uint64_t time)
{
	struct stack *stack = stack_new(&(struct stack){ .kind = STACK_OFF_CPU }, NULL);

	script_event(model, (struct event){ .time = time, .kind = EVENT_STACK, .tid = 7, .stack = stack });
}

TEST(a_stack_that_comes_after_the_next_sleep_is_counted)
{
	struct model model = { 0 };

	script_switch(&model, 10, 0, 0, 0, 7);
	block_until(&model, 200);
	send_block_stack(&model, 210);
	assert_int_equal(ledger_get(&model.ledger, LEFT_OUT_LATE_STACKS), 0);
	block_until(&model, 400);
	block_until(&model, 600);
	send_block_stack(&model, 410);
	assert_int_equal(ledger_get(&model.ledger, LEFT_OUT_LATE_STACKS), 1);
	model_release(&model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernel_frames_that_reach_either_limit_are_incomplete),
		cmocka_unit_test(an_interrupt_is_whole_however_deep_the_code_under_it),
		cmocka_unit_test(a_stack_that_comes_after_the_next_sleep_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
