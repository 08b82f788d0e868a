#include "input/perf_records.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/error.h"

enum {
	UNPACKED_SIZE = 4 * (UINT16_MAX + 1)
};

enum framing {
	FRAMING_WHOLE,
	FRAMING_SHORT,
	FRAMING_INVALID
};

int perf_records_corrupt(const struct perf_records *records, const char *what, struct schedscope_error *err)
{
	return error_set(err, -EBADMSG, "is corrupt at byte %" PRIu64 ": %s", records->offset, what);
}

/* Sets *size to that of the whole record, or to the least that would tell it. */
static enum framing frame(const uint8_t *bytes, size_t available, struct perf_record *out, size_t *size)
{
	struct perf_event_header header;

	*size = sizeof(header);
	if (available < sizeof(header))
		return FRAMING_SHORT;
	memcpy(&header, bytes, sizeof(header));
	if (header.size < sizeof(header) || !header.type || header.type > UINT8_MAX)
		return FRAMING_INVALID;
	*size = header.size;
	*out = (struct perf_record){ header.type,
				     header.misc,
				     { bytes + sizeof(header), header.size - sizeof(header), false } };
	return available < header.size ? FRAMING_SHORT : FRAMING_WHOLE;
}

static int next_in_file(struct perf_records *records, struct perf_record *out, struct schedscope_error *err)
{
	struct input *input = records->input;
	size_t size = sizeof(struct perf_event_header);

	records->offset = input->offset;
	if (input->offset >= records->end)
		return 1;
	for (enum framing framing = FRAMING_SHORT; framing != FRAMING_WHOLE;) {
		int rc = input_fill(input, size, err);

		if (rc < 0)
			return rc;
		if (input_size(input) < size) {
			records->is_cut = input_size(input) || input->cut_short || records->end != UINT64_MAX;
			return 1;
		}
		if ((framing = frame(input_bytes(input), input_size(input), out, &size)) == FRAMING_INVALID)
			return perf_records_corrupt(records, "bytes that do not begin a record", err);
	}
	input_skip(input, size);
	return 0;
}

static int take_compressed(struct perf_records *records, struct perf_record record,
			   struct schedscope_error *err)
{
	struct cursor packed = record.body;

	if (record.type == PERF_USER_COMPRESSED_2)
		packed = cursor_take(&record.body, cursor_u64(&record.body));
	if (packed.is_overrun)
		return perf_records_corrupt(records, "compressed data that is longer than its record", err);
	if (!records->unpacked &&
	    (!(records->unpacked = malloc(UNPACKED_SIZE)) || !(records->zstd = ZSTD_createDCtx())))
		return error_no_memory(err);
	records->packed = (ZSTD_inBuffer){ packed.next, packed.left, 0 };
	return 0;
}

static int unpack(struct perf_records *records, struct schedscope_error *err)
{
	size_t kept = records->size - records->next;
	ZSTD_outBuffer out = { records->unpacked, UNPACKED_SIZE, kept };

	memmove(records->unpacked, records->unpacked + records->next, kept);
	if (ZSTD_isError(ZSTD_decompressStream(records->zstd, &out, &records->packed)))
		return perf_records_corrupt(records, "compressed data that does not decompress", err);
	records->next = 0;
	records->size = out.pos;
	records->zstd_has_more = out.pos == out.size;
	records->unpacked_total += out.pos - kept;
	return input_check_ratio(records->unpacked_total, records->input->bytes_read, err);
}

/* Returns 1 if no whole record is left of what has been decompressed. */
static int next_unpacked(struct perf_records *records, struct perf_record *out, struct schedscope_error *err)
{
	size_t size;
	enum framing framing =
		frame(records->unpacked + records->next, records->size - records->next, out, &size);

	if (framing == FRAMING_SHORT)
		return 1;
	if (framing == FRAMING_INVALID || out->type >= PERF_USER_ATTR)
		return perf_records_corrupt(records, "compressed data that is not the kernel's records", err);
	records->next += size;
	return 0;
}

int perf_records_next(struct perf_records *records, struct perf_record *out, struct schedscope_error *err)
{
	int rc = 0;

	while (rc == 0) {
		if (records->unpacked && (rc = next_unpacked(records, out, err)) <= 0)
			return rc;
		if (records->unpacked &&
		    (records->packed.pos < records->packed.size || records->zstd_has_more)) {
			rc = unpack(records, err);
		} else if ((rc = next_in_file(records, out, err)) == 0) {
			if (out->type == PERF_USER_COMPRESSED || out->type == PERF_USER_COMPRESSED_2)
				rc = take_compressed(records, *out, err);
			else if (out->type == PERF_USER_AUXTRACE)
				records->is_cut =
					(rc = input_discard(records->input, cursor_u64(&out->body), err)) > 0;
			else
				return 0;
		}
	}
	return rc;
}

int perf_records_payload(struct perf_records *records, size_t size, struct cursor *out,
			 struct schedscope_error *err)
{
	struct input *input = records->input;
	int rc = input_fill(input, size, err);

	records->is_cut = input_size(input) < size;
	if (rc < 0 || records->is_cut)
		return rc < 0 ? rc : 1;
	*out = (struct cursor){ input_bytes(input), size, false };
	input_skip(input, size);
	return 0;
}

void perf_records_release(struct perf_records *records)
{
	ZSTD_freeDCtx(records->zstd);
	free(records->unpacked);
}
