#include "input/libtracecmd.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#include "base/dynamic_library.h"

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
struct tracecmd_input *libtracecmd_open(const struct libtracecmd *library, int fd)
{
	int copy = lseek(fd, 0, SEEK_SET) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;

	return copy < 0 ? NULL : library->open_fd(copy, TRACECMD_NO_PLUGINS);
}

/* The library maps most of a CPU's data at once, so each page is given back when its last record is done. */
struct tep_record *libtracecmd_next(const struct libtracecmd *library, struct tracecmd_input *buffer, int cpu,
				    struct tep_record *record)
{
	struct tep_record *next = library->read_data(buffer, cpu);
	void *page = library->record_page(buffer, record);

	if (next && page != library->record_page(buffer, next)) {
		size_t size = (size_t)library->page_size(buffer);

		if (((uintptr_t)page | size) % (size_t)getpagesize() == 0)
			madvise(page, size, MADV_DONTNEED);
	}
	library->free_record(record);
	return next;
}
