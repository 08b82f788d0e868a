/*
 * Takes any bytes as changes to a small JVM's memory and registers, with walks of its stack in between. Each
 * change is a place in two bytes, and a value in two more.
 */
#include "fake_jvm.h"

enum {
	CHANGE_SIZE = 4,
	MOST_CHANGES = 64,
	/* Places from here on stand for the registers, the pc, a walk and the end of the process. */
	PLACE_REGISTERS = FAKE_SIZE,
	PLACE_PC = PLACE_REGISTERS + 0x400,
	PLACE_WALK = PLACE_PC + 0x400,
	PLACE_EXIT = PLACE_WALK + 0x400,
	PLACE_COUNT = PLACE_EXIT + 0x40
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void walk(struct fake_jvm *jvm, struct unwind_state state, bool is_old)
{
	const struct jvm *known = (struct jvm *)jvm->space.runtimes[RUNTIME_hotspot];

	if (!known)
		fake_jvm_attach(jvm);
	fake_jvm_walk(jvm, state, is_old && known ? known->polled_at + 1 : clock_kernel_ns(0));
	free(stack_new(&(struct stack){ .depth = jvm->list.depth }, jvm->list.frames));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct fake_jvm jvm;
	struct unwind_state state = {
		.pc = FAKE_BODY,
		.registers = { [REGISTER_SP] = FAKE_STACK + 0x10, [REGISTER_FP] = FAKE_MAIN_FP }
	};

	fake_jvm_init(&jvm, size % 2 ? 21 : 17);
	for (size_t i = 0; i < MIN(size / CHANGE_SIZE, MOST_CHANGES); i++) {
		uint16_t change[2];

		memcpy(change, data + i * CHANGE_SIZE, sizeof(change));

		size_t place = change[0] % PLACE_COUNT;
		uint64_t address = FAKE_START + change[1] % STACK_PAGE_SIZE;

		if (place < PLACE_REGISTERS) {
			memcpy(jvm.bytes + place, &change[1], MIN(sizeof(*change), FAKE_SIZE - place));
		} else if (place < PLACE_PC) {
			state.registers[place % REGISTER_COUNT] = address;
		} else if (place < PLACE_WALK) {
			state.pc = address;
			state.at_return_address = place % 2;
		} else if (place < PLACE_EXIT) {
			walk(&jvm, state, place % 2);
		} else {
			jvm.is_gone = true;
		}
	}
	walk(&jvm, state, false);
	fake_jvm_release(&jvm);
	return 0;
}
