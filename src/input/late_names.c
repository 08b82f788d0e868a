#include "input/late_names.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/units.h"
#include "input/unpacker.h"
#include "input/unwrap.h"

#define MOST_MEMORY (64 * MIB)

enum {
	TEXT_LIMIT = 1024,
	/* A recorder gives a ticket one name, and one for each function that it remembers of an address. */
	MOST_NAMES_OF_TICKET = 33,
	ENTRY_OVERHEAD = 96
};

struct ticket_name {
	struct late_name *late;
	struct ticket_name *earlier;
	size_t count; /* How many there are from this one on. */
};

static char *text_of(ProtobufCBinaryData bytes)
{
	return strndup(bytes.len ? (const char *)bytes.data : "", MIN(bytes.len, TEXT_LIMIT));
}

static void add(struct late_names *names, const Pb__AddressSymbols *in)
{
	struct ticket_name *earlier = map_get(&names->by_ticket, in->address);

	if (!in->n_lines || (earlier && earlier->count == MOST_NAMES_OF_TICKET))
		return;

	SCOPED(free) char *name = text_of(in->lines[0]->function_name);
	SCOPED(free) char *source = text_of(in->lines[0]->source_file_name);
	struct late_name header = { .from = in->from, .line = in->lines[0]->line_number };
	SCOPED(free) struct late_name *late = name && source ? late_name_new(&header, name, source) : NULL;
	SCOPED(free) struct ticket_name *entry = malloc(sizeof(*entry));

	if (!late || !entry || !map_put(&names->by_ticket, in->address, entry))
		return;
	names->memory += ENTRY_OVERHEAD + strlen(name) + strlen(source);
	*MOVE(entry) = (struct ticket_name){ MOVE(late), earlier, earlier ? earlier->count + 1 : 1 };
}

/* Opening the file anew gives this pass a position of its own. The main one reports any damage. */
static void read_all(struct late_names *names)
{
	struct stat status;

	if (fstat(names->fd, &status) < 0 || !S_ISREG(status.st_mode))
		return;

	SCOPED(close) int fd = open(file_path_of(names->fd).text, O_RDONLY | O_CLOEXEC);
	struct input input = { .fd = fd };
	struct wrapping wrapping = { 0 };
	struct unpacker unpacker = { .input = &input };
	const struct import_format *format;
	const Pb__TracePacket *packet;

	while (fd >= 0 && wrapping.tries < names->tries)
		unwrap_next(&wrapping, &input, &format, NULL);
	while (fd >= 0 && unpacker_next(&unpacker, &packet, NULL) == 0 && packet) {
		const Pb__ModuleSymbols *symbols =
			packet->module_symbols ? packet->module_symbols : packet->timed_symbols;

		for (size_t i = 0; symbols && i < symbols->n_address_symbols && names->memory < MOST_MEMORY;
		     i++)
			add(names, symbols->address_symbols[i]);
	}
	unpacker_release(&unpacker);
	input_release(&input);
}

void late_names_apply(struct late_names *names, struct stack_frame *frame, uint64_t time)
{
	if (!frame->address || strcmp(frame->file, JIT_FILE) != 0)
		return;
	if (!names->is_read)
		read_all(names);
	names->is_read = true;

	const struct ticket_name *entry = map_get(&names->by_ticket, frame->address);

	while (entry && entry->late->from > time - MIN(time, names->shift))
		entry = entry->earlier;
	frame->address = 0;
	if (!entry)
		return;
	frame->name = entry->late->name;
	frame->source = *entry->late->source ? entry->late->source : NULL;
	frame->line = entry->late->line;
}

static void free_names(void *newest)
{
	for (struct ticket_name *entry = newest, *earlier; entry; entry = earlier) {
		earlier = entry->earlier;
		free(entry->late);
		free(entry);
	}
}

void late_names_release(struct late_names *names)
{
	map_release(&names->by_ticket, free_names);
}
