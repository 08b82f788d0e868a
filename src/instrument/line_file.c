#include "instrument/line_file.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/units.h"
#include "instrument/host.h"

#define SIZE_LIMIT (256 * KIB)

int note_problem(int first, const struct schedscope_error *problem, problem_handler *on_problem,
		 struct schedscope_error *err)
{
	if (on_problem)
		on_problem(problem->message);
	if (!first && err)
		*err = *problem;
	return first ? first : problem->code;
}

int line_file_read(const char *path, line_handler *handle, void *context, problem_handler *on_problem,
		   struct schedscope_error *err)
{
	HOST_GUARDED;
	SCOPED(free) char *text = NULL;
	ssize_t size = file_read_at(AT_FDCWD, path, SIZE_LIMIT, &text);
	struct schedscope_error problem, cause;
	struct lines lines;
	int rc = 0;

	if (size < 0 || !lines_begin(&lines, text, (size_t)size)) {
		if (size == -EFBIG)
			error_fill(&problem, -EFBIG, 0, "%.300s is larger than the limit of %s", path,
				   units_size(SIZE_LIMIT).text);
		else if (size < 0)
			error_fill(&problem, (int)size, (int)-size, "cannot read %.300s", path);
		else
			error_fill(&problem, -EILSEQ, 0, "%.300s is not plain text; save it as UTF-8", path);
		return note_problem(0, &problem, on_problem, err);
	}
	for (char *line; (line = lines_next(&lines));) {
		if (handle(context, line, &cause) < 0) {
			error_fill(&problem, cause.code, 0, "%.200s:%u: %s", path, lines.number,
				   cause.message);
			rc = note_problem(rc, &problem, on_problem, err);
		}
	}
	return rc;
}
