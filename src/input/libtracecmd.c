#include "input/libtracecmd.h"

#include <fcntl.h>

#include "base/dynamic_library.h"
#include "base/units.h"

#define BYTES_PER_OPENING (16 * MIB)
#define ROW(result, name, ...) { "tracecmd_" #name, offsetof(struct libtracecmd, name) },

int libtracecmd_load(struct libtracecmd *library, struct schedscope_error *err)
{
	static const struct dynamic_function functions[] = { LIBTRACECMD_FUNCTIONS(ROW) };
	static const struct dynamic_library libtracecmd = {
		"libtracecmd.so.1", "libtracecmd1",
		"is a trace.dat; pipe 'trace-cmd report -t' to us, since reading one", functions,
		ARRAY_SIZE(functions)
	};
	int rc = dynamic_library_load(&libtracecmd, library, err);

	if (rc == 0)
		library->set_loglevel(TEP_LOG_NONE);
	return rc;
}

/* The library closes the descriptor that it is given. */
static bool open_handles(struct dat_buffer *buffer)
{
	const struct libtracecmd *library = buffer->library;
	int copy = lseek(buffer->fd, 0, SEEK_SET) == 0 ? fcntl(buffer->fd, F_DUPFD_CLOEXEC, 0) : -1;

	buffer->bytes_since_opening = 0;
	buffer->file = buffer->handle = copy < 0 ? NULL : library->open_fd(copy, TRACECMD_NO_PLUGINS);
	if (buffer->file && buffer->index != TOP_BUFFER)
		buffer->handle = library->buffer_instance_handle(buffer->file, buffer->index);
	return buffer->handle;
}

bool dat_buffer_open(struct dat_buffer *buffer)
{
	if (!open_handles(buffer) || (buffer->cpus = buffer->library->cpus(buffer->handle)) > TRACE_MAX_CPUS)
		return false;
	for (int cpu = 0; cpu < buffer->cpus; cpu++)
		buffer->next[cpu] = buffer->library->read_data(buffer->handle, cpu);
	return true;
}

/* Until it is closed, the library keeps the pages that it has mapped, and version 3.1 all that it has
 * unpacked. */
static bool reopen(struct dat_buffer *buffer)
{
	const struct libtracecmd *library = buffer->library;
	unsigned long long offsets[TRACE_MAX_CPUS] = { 0 };

	for (int cpu = 0; cpu < buffer->cpus; cpu++)
		offsets[cpu] = buffer->next[cpu] ? buffer->next[cpu]->offset : 0;
	dat_buffer_close(buffer);
	if (!open_handles(buffer))
		return false;
	for (int cpu = 0; cpu < buffer->cpus; cpu++)
		if (offsets[cpu] && (library->set_cursor(buffer->handle, cpu, offsets[cpu]) < 0 ||
				     !(buffer->next[cpu] = library->read_data(buffer->handle, cpu)) ||
				     buffer->next[cpu]->offset != offsets[cpu]))
			return false;
	return true;
}

bool dat_buffer_advance(struct dat_buffer *buffer, int cpu)
{
	buffer->bytes_since_opening += (uint64_t)buffer->next[cpu]->record_size;
	buffer->library->free_record(buffer->next[cpu]);
	buffer->next[cpu] = buffer->library->read_data(buffer->handle, cpu);
	return buffer->bytes_since_opening < BYTES_PER_OPENING || reopen(buffer);
}

void dat_buffer_close(struct dat_buffer *buffer)
{
	for (int cpu = 0; cpu < MIN(buffer->cpus, TRACE_MAX_CPUS); cpu++)
		buffer->library->free_record(MOVE(buffer->next[cpu]));
	if (buffer->handle && buffer->handle != buffer->file)
		buffer->library->close(buffer->handle);
	if (buffer->file)
		buffer->library->close(buffer->file);
	buffer->file = buffer->handle = NULL;
}
