/* Any bytes as the symbols and the memory of a Python process, and as the native frames that it runs in. */
#include <string.h>

#include "symbols/python_layout.h"
#include "symbols/python_lines.h"
#include "symbols/python_merge.h"

enum {
	STEPS = 8
};

struct header {
	uint64_t version; /* With none, the next says which of the older versions' symbols there are. */
	uint8_t older_symbols;
	uint8_t ending;
	uint8_t roles[STEPS];
	uint8_t sizes[STEPS];
};

struct memory {
	const uint8_t *bytes;
	size_t size;
};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
	const struct memory *memory = context;

	if (address > memory->size || size > memory->size - address)
		return false;
	memcpy(bytes, memory->bytes + address, size);
	return true;
}

static void add_symbol(struct data_symbol **list, const char *name, const void *bytes, size_t size)
{
	struct data_symbol *symbol = malloc(sizeof(*symbol) + size);

	if (!symbol)
		abort();
	*symbol = (struct data_symbol){ *list, name, .byte_count = size };
	memcpy(symbol->bytes, bytes, size);
	*list = symbol;
}

static bool find_layout(const struct header *header, struct memory memory, struct python_process *process)
{
	static const char *const older[] = { "PyPickleBuffer_Type", "Py_GenericAliasType",
					     "PyExc_EncodingWarning" };
	struct data_symbol *symbols = NULL;

	add_symbol(&symbols, "PyCode_Type", "", 1);
	add_symbol(&symbols, "_PyRuntime", memory.bytes, MIN(memory.size, 1024));
	add_symbol(&symbols,
		   header->version ? "Py_Version" : older[header->older_symbols % ARRAY_SIZE(older)],
		   &header->version, sizeof(header->version));

	enum python_build build = python_layout_find(symbols, 0, process);

	elf_data_free(symbols);
	return build == PYTHON_KNOWN;
}

/* Few inputs get as far as a line table by themselves. */
static void read_as_line_table(struct memory memory, unsigned minor_version, int32_t instruction)
{
	struct python_line_table table = { minor_version, INT32_MAX - instruction, memory.bytes, memory.size,
					   instruction % 2 };

	if (python_lines_find(&table, instruction) < PYTHON_LINE_CUT_OFF)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct frame_list list;
	struct header header;
	struct python_process process;

	if (size < sizeof(header))
		return 0;
	memcpy(&header, data, sizeof(header));

	struct memory memory = { data + sizeof(header), size - sizeof(header) };

	if (!find_layout(&header, memory, &process))
		return 0;
	read_as_line_table(memory, process.minor_version, header.sizes[0] * header.sizes[1]);

	struct address_spaces spaces = { .memory = { .fake = read_memory, .fake_context = &memory } };
	struct stack_record record = { .thread_pointer = 4096 };
	struct address_space space = { 0 };
	struct walk walk = { .record = &record, .spaces = &spaces, .space = &space, .list = &list };
	struct native_step items[STEPS];
	struct python_stack stack = { 0 };

	frame_list_clear(&list);
	for (uint32_t i = 0; i < STEPS; i++) {
		items[i] = (struct native_step){ (i ? items[i - 1].sp : 0) + 8 * (uint64_t)header.sizes[i], i,
						 header.roles[i] % (NATIVE_EVALUATES + 1) };
		frame_list_add(&list, frame_named("native", "file"));
	}
	walk.state.ending = header.ending % ENDING_COUNT;
	python_stack_read(&stack, &walk, &process, &(uint64_t){ 0 });
	python_merge(&walk, &stack, &(struct native_steps){ items, .count = STEPS });
	if (stack.frame_count > PYTHON_FRAME_LIMIT || stack.size > 2 * PYTHON_STACK_SIZE_LIMIT)
		abort();
	free(stack_new(&(struct stack){ .depth = list.depth }, list.frames));
	python_stack_release(&stack);
	process_memory_release(&spaces.memory);
	return 0;
}
