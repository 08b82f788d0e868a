#include "instrument/outputs.h"

#include <poll.h>
#include <strings.h>

#include <schedscope/instrument.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "instrument/host.h"
#include "perfetto/writer.h"
#include "profile/plain_formats.h"

enum {
	BUFFER_SIZE = 64 << 10,
	/* A kind of file is the number of its bit in schedscope_format. The plain formats follow the trace.
	 */
	KIND_TRACE = 0,
	KIND_COUNT = 1 + PLAIN_FORMAT_COUNT
};

struct log_output {
	char path[PATH_MAX];
	struct export_job job; /* Its `text` is NULL if this format is not wanted. */
	struct owned_fd file;
	char *bytes; /* The buffer behind job.text. */
	size_t size;
	size_t sent;
	int errnum;
	bool has_begun;
};

struct outputs {
	struct model model;
	struct machine_info machine;
	struct sink *sink;
	struct writer *writer;
	bool is_blocked;
	struct log_output files[KIND_COUNT];
};

/* Returns NULL for the trace. */
static const struct export_format *format_of(size_t kind)
{
	return kind == KIND_TRACE ? NULL : plain_formats[kind - 1];
}

static const char *extension_of(size_t kind)
{
	return kind == KIND_TRACE ? ".pftrace" : format_of(kind)->extensions[0];
}

unsigned outputs_format_named(const char *name)
{
	for (size_t i = 0; i < KIND_COUNT; i++)
		if (strcasecmp(name, i == KIND_TRACE ? "perfetto" : format_of(i)->name) == 0)
			return 1U << i;
	return 0;
}

/* The text goes to memory, so that a failed write loses nothing, and the program's fflush(NULL) misses it. */
static int create(struct log_output *file, const char *root, int stem_size, const char *extension,
		  const struct log_naming *naming, struct schedscope_error *err)
{
	SCOPED(free) char *stem = strndup(root, (size_t)stem_size);
	int fd = stem ? log_file_create(stem, extension, naming, file->path, err) : error_no_memory(err);

	if (fd < 0)
		return fd;
	file->file = owned_fd_from(host_move_fd(fd));
	if ((file->job.text = open_memstream(&file->bytes, &file->size)))
		return 0;
	close_scoped(&file->file.fd);
	return error_no_memory(err);
}

static int begin_file(struct outputs *outputs, size_t kind, uint64_t now, struct schedscope_error *err)
{
	const struct export_format *format = format_of(kind);
	struct log_output *file = &outputs->files[kind];
	int rc;

	/* The trace is not compressed, since that would need another library. */
	if (!format) {
		if ((rc = sink_open(SINK_IN_MEMORY, (struct sink_options){ 0 }, &outputs->sink, err)) < 0)
			return rc;
		if (!(outputs->writer =
			      writer_new(&outputs->model, outputs->sink, (struct writer_options){ 0 })))
			return error_no_memory(err);
		writer_begin(outputs->writer, &outputs->machine, now);
		return 0;
	}
	file->job.window = (struct window){ file->job.start = now, UINT64_MAX };
	file->job.of_sections = true;
	file->job.model = &outputs->model;
	if ((rc = format->begin(&file->job, err)) < 0)
		return rc;
	file->has_begun = true;
	return format->begin_machine(&file->job, &outputs->machine, now, err);
}

/* These extensions promise a compressed file, which this library cannot write. */
static bool needs_compression(const char *extension)
{
	static const char *const extensions[] = { ".pprof", ".prof", ".gz" };

	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++)
		if (strcasecmp(extension, extensions[i]) == 0)
			return true;
	return false;
}

int outputs_open(const char *root, unsigned formats, const struct log_naming *naming, uint64_t now,
		 struct outputs **out, struct schedscope_error *err)
{
	const char *dot = strrchr(basename(root), '.'), *extension = formats ? NULL : dot ? dot : "";
	size_t stem = strlen(root) - (extension ? strlen(extension) : 0);

	if (extension && needs_compression(extension))
		return error_set(
			err, -EINVAL,
			"cannot write %.200s: a program writes no pprof profile or gzip file itself; "
			"name a .pftrace file, and convert that with 'schedscope export'",
			root);

	struct outputs *outputs = calloc(1, sizeof(*outputs));
	int rc = 0;

	if (!outputs)
		return error_no_memory(err);
	for (size_t i = 0; dot && i < KIND_COUNT; i++) {
		if (strcasecmp(dot, extension_of(i)) == 0) {
			stem = (size_t)(dot - root);
			formats = formats ? formats : 1U << i;
		}
	}
	formats = formats ? formats : SCHEDSCOPE_FORMAT_PERFETTO;
	machine_describe(&outputs->machine);
	outputs->machine.features = FEATURE_NO_SCHEDULER;
	for (size_t i = 0; rc == 0 && i < KIND_COUNT; i++)
		if (formats & 1U << i &&
		    (rc = create(&outputs->files[i], root, (int)stem, extension ? extension : extension_of(i),
				 naming, err)) == 0)
			rc = begin_file(outputs, i, now, err);
	if (rc < 0)
		outputs_close(outputs, now, 0, NULL);
	else
		*out = outputs;
	return rc;
}

struct model *outputs_model(struct outputs *outputs)
{
	return &outputs->model;
}

static bool is_transient(int errnum)
{
	return errnum == ENOSPC || errnum == EDQUOT || errnum == EAGAIN || errnum == ENOMEM;
}

static void write_file(struct log_output *file, size_t least, uint64_t timeout)
{
	if (fflush(file->job.text) || ferror(file->job.text))
		file->errnum = ENOBUFS;
	if (!file->errnum && file->size < least)
		return;
	if (is_transient(file->errnum))
		file->errnum = 0;
	while (!file->errnum && file->sent < file->size) {
		int fd = owned_fd_get(&file->file);
		ssize_t count = write(fd, file->bytes + file->sent, file->size - file->sent);
		int errnum = count < 0 ? errno : 0;

		file->sent += (size_t)MAX(count, 0);
		if (errnum != EAGAIN ||
		    poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, (int)(timeout / NS_PER_MS)) <= 0)
			file->errnum = errnum;
	}
	/* After a permanent error, the rest is discarded. */
	if (!is_transient(file->errnum)) {
		fseek(file->job.text, 0, SEEK_SET);
		file->sent = 0;
	}
}

/* Returns false if a full disk or pipe blocks any file. */
static bool write_files(struct outputs *outputs, size_t least, uint64_t timeout)
{
	bool is_writable = true;

	for (struct window_part *part = outputs->sink ? sink_take_parts(outputs->sink) : NULL, *next; part;
	     part = next) {
		next = part->next;
		fwrite(part->bytes, 1, part->size, outputs->files[KIND_TRACE].job.text);
		window_part_drop(part);
	}
	for (struct log_output *file = outputs->files; file < outputs->files + KIND_COUNT; file++) {
		if (file->job.text)
			write_file(file, least, timeout);
		is_writable &= !is_transient(file->errnum);
	}
	return is_writable;
}

bool outputs_write(struct outputs *outputs, uint64_t timeout)
{
	outputs->is_blocked = !write_files(outputs, BUFFER_SIZE, timeout);
	return !outputs->is_blocked;
}

static int write_all(struct outputs *outputs, uint64_t timeout, struct schedscope_error *err)
{
	int rc = outputs->model.out_of_memory ? error_no_memory(err) : 0;

	/* If the files are blocked, the caller has already waited for them once. */
	outputs->is_blocked = !write_files(outputs, 0, outputs->is_blocked ? 0 : timeout);
	for (const struct log_output *file = outputs->files; file < outputs->files + KIND_COUNT; file++) {
		if (file->errnum == EAGAIN)
			rc = error_set(
				err, -EAGAIN,
				"cannot write %s: its reader takes nothing; keep it reading, or write to a file",
				file->path);
		else if (file->errnum)
			rc = error_from_write(err, file->errnum, file->path);
	}
	return rc == 0 && outputs->writer ? writer_status(outputs->writer, err) : rc;
}

int outputs_flush(struct outputs *outputs, uint64_t time, uint64_t timeout, struct schedscope_error *err)
{
	if (outputs->writer && !outputs->is_blocked)
		writer_flush(outputs->writer, time);
	return write_all(outputs, timeout, err);
}

int outputs_close(struct outputs *outputs, uint64_t time, uint64_t timeout, struct schedscope_error *err)
{
	if (outputs->writer)
		writer_finish(outputs->writer, time);
	model_finish(&outputs->model, time);
	for (size_t i = 0; i < KIND_COUNT; i++) {
		const struct export_format *format = outputs->files[i].has_begun ? format_of(i) : NULL;
		struct export_job *job = &outputs->files[i].job;

		if (format && format->end_machine && format->end_machine(job, time, NULL) < 0)
			outputs->model.out_of_memory = true;
		if (format && format->end && !format->end(job))
			outputs->model.out_of_memory = true;
	}

	int rc = write_all(outputs, timeout, err);

	writer_free(outputs->writer);
	sink_close(outputs->sink);
	model_release(&outputs->model);
	for (struct log_output *file = outputs->files; file < outputs->files + KIND_COUNT; file++) {
		int fd = file->job.text ? owned_fd_get(&file->file) : -1;

		if (fd >= 0 && close(fd) < 0 && rc == 0)
			rc = error_from_write(err, errno, file->path);
		fclose_scoped(&file->job.text);
		free(file->bytes);
	}
	free(outputs);
	return rc;
}
