#include "input/libtracecmd.h"

#include <fcntl.h>
#include <sys/mman.h>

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

/* Version 3.1 of the library keeps all that it has decompressed until it is closed. */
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

/* The library maps most of a CPU's data at once, unless it is compressed. Such a page can be given back. */
static void finish_page(struct dat_buffer *buffer, void *page)
{
	size_t size = (size_t)buffer->library->page_size(buffer->handle);

	if (((uintptr_t)page | size) % (size_t)getpagesize() == 0)
		madvise(page, size, MADV_DONTNEED);
	else
		buffer->bytes_since_opening += size;
}

bool dat_buffer_advance(struct dat_buffer *buffer, int cpu)
{
	const struct libtracecmd *library = buffer->library;
	struct tep_record *done = buffer->next[cpu];
	struct tep_record *next = buffer->next[cpu] = library->read_data(buffer->handle, cpu);
	void *page = library->record_page(buffer->handle, done);

	if (next && page != library->record_page(buffer->handle, next))
		finish_page(buffer, page);
	library->free_record(done);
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
