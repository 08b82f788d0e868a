#include "input/unwrap.h"

#include "base/error.h"
#include "input/decompress.h"
#include "input/ftrace_text.h"
#include "input/perf_data.h"
#include "input/trace_dat.h"

#define ATRACE_HEADER "TRACE:\n"

enum {
	SNIFF_SIZE = 512,
	MOST_LAYERS = 4
};

static const struct import_format *const formats[] = { &perf_data_format, &trace_dat_format,
						       &ftrace_text_format };

static int refuse_known(const struct input *input, struct schedscope_error *err)
{
	static const struct {
		const char *magic;
		const char *explanation;
	} others[] = {
		{ "{", "JSON" },
		{ "[", "JSON" },
		{ "\xef\xbb\xbf{", "JSON" },
		{ "\xff\xfe", "UTF-16 text, which PowerShell's > makes of any output; for ftrace's text, "
			      "pipe it through 'iconv -f utf-16'" },
		{ "\xfe\xff", "UTF-16 text; pipe it through 'iconv -f utf-16'" },
		{ "\177ELF", "a program" },
		{ "\3757zXZ", "compressed with xz; pipe it through 'xz -dc'" },
		{ "BZh", "compressed with bzip2; pipe it through 'bzip2 -dc'" },
		{ "2ELIFREP", "the perf.data of a big-endian machine; pipe 'perf script --ns' to us" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (input_starts_with(input, others[i].magic))
			return error_set(err, -ENOEXEC, "is not a Perfetto trace but %s",
					 others[i].explanation);
	return 0;
}

static int identify(const struct input *input, const struct import_format **format,
		    struct schedscope_error *err)
{
	if (!input_size(input))
		return error_set(err, -ENOEXEC, "is empty; record a trace with 'schedscope record'");

	int rc = refuse_known(input, err);

	for (size_t i = 0; rc == 0 && !*format && i < ARRAY_SIZE(formats); i++)
		*format = formats[i]->recognises(input) ? formats[i] : NULL;
	/* A newline is also the tag of a packet. */
	if (rc == 0 && !*format && !input_starts_with(input, "\n"))
		return error_set(err, -ENOEXEC, NOT_A_RECORDING);
	return rc;
}

static int next_member(struct wrapping *wrapping, struct input *input, struct schedscope_error *err)
{
	const char *name = "";
	int rc = archive_next(wrapping->archive, input, &name, err);

	snprintf(wrapping->member, sizeof(wrapping->member), "%s", name);
	return rc;
}

static size_t count_layers(const struct input *input)
{
	size_t count = 0;

	for (; input->layer; input = &input->layer->below)
		count++;
	return count;
}

static int add_archive(struct wrapping *wrapping, struct input *input, struct schedscope_error *err)
{
	if (wrapping->archive)
		return error_set(err, -EFBIG, "is an archive inside an archive; unpack the outer one");

	int rc = archive_push(input, &wrapping->archive, err);

	return rc < 0 ? rc : next_member(wrapping, input, err);
}

/* 'atrace -z' compresses what follows its first line. */
static int add_atrace(struct input *input, struct schedscope_error *err)
{
	input_skip(input, strlen(ATRACE_HEADER));
	return decompress_zlib(input, err);
}

int unwrap_next(struct wrapping *wrapping, struct input *input, const struct import_format **format,
		struct schedscope_error *err)
{
	int rc = wrapping->archive ? next_member(wrapping, input, err) : 0;

	*format = NULL;
	wrapping->tries++;
	wrapping->is_plain = !input->layer;
	while (rc == 0 && (rc = input_fill(input, SNIFF_SIZE, err)) == 0) {
		bool is_gzip = input_starts_with(input, "\x1f\x8b"), was_packed = input->layer;

		if (count_layers(input) > MOST_LAYERS)
			return error_set(err, -EFBIG, "is packed more than the limit of %d layers deep",
					 MOST_LAYERS);
		if (is_gzip)
			rc = decompress_gzip(input, err);
		else if (input_starts_with(input, "\x28\xb5\x2f\xfd"))
			rc = decompress_zstd(input, err);
		else if (input_starts_with(input, ATRACE_HEADER "\x78"))
			rc = add_atrace(input, err);
		else if (archive_recognises(input))
			rc = add_archive(wrapping, input, err);
		else
			return identify(input, format, err);
		wrapping->is_plain = is_gzip && !was_packed;
	}
	return rc;
}

uint64_t unwrap_count_rest(struct wrapping *wrapping, struct input *input)
{
	const struct import_format *format;
	uint64_t count = 0;
	int rc;

	while ((rc = unwrap_next(wrapping, input, &format, NULL)) <= 0 && wrapping->member[0])
		count += rc == 0 && (format != &ftrace_text_format || ftrace_text_has_event(input));
	return count;
}
