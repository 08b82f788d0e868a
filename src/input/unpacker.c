#include "input/unpacker.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd_errors.h>

#include <schedscope/message.h>

#include "base/error.h"
#include "base/units.h"
#include "codec/codec.h"
#include "event/trace_format.h"
#include "input/wire.h"

/* Real packets are under 1 MiB. The two buffers are mapped whole, and cost only what gets touched. */
#define PACKET_LIMIT (16 * MIB)
#define INFLATED_LIMIT (16 * MIB)
#define ARENA_SIZE (32 * MIB)

enum {
	HEADER_BOUND = 2 * SCHEDSCOPE_VARINT_MAX_SIZE,
	PACKET_TAG = TRACE__PACKET << 3 | WIRE_BYTES
};

int unpacker_corrupt(const struct unpacker *unpacker, const char *what, struct schedscope_error *err)
{
	if (!unpacker->packet_offset)
		return error_set(err, -EBADMSG, "is not a Perfetto trace: it starts with %s", what);
	return error_set(err, -EBADMSG,
			 "is corrupt at byte %" PRIu64 ": %s; %s'head -c %" PRIu64 "' keeps the sound part",
			 unpacker->packet_offset, what, unpacker->input->layer ? "once it is unpacked, " : "",
			 unpacker->packet_offset);
}

static int over_limit(const struct unpacker *unpacker, const char *what, uint64_t limit,
		      struct schedscope_error *err)
{
	return error_set(err, -EFBIG,
			 "has a packet at byte %" PRIu64 " that %s the limit of %s; it is probably corrupt",
			 unpacker->packet_offset, what, units_size(limit).text);
}

static void *arena_allocate(void *context, size_t size)
{
	struct unpacker *unpacker = context;
	size_t start = (unpacker->arena_used + 7) & ~(size_t)7;

	if (size > ARENA_SIZE - start) {
		unpacker->arena_exhausted = true;
		return NULL;
	}
	unpacker->arena_used = start + size;
	return unpacker->arena + start;
}

static void arena_keep(void *context, void *pointer)
{
}

static int decode(struct unpacker *unpacker, const uint8_t *bytes, size_t size, const Pb__TracePacket **out,
		  struct schedscope_error *err)
{
	unpacker->arena_used = 0;
	*out = pb__trace_packet__unpack(&(ProtobufCAllocator){ arena_allocate, arena_keep, unpacker }, size,
					bytes);
	if (*out)
		return 0;
	return unpacker->arena_exhausted ? over_limit(unpacker, "decodes to more than", ARENA_SIZE, err)
					 : unpacker_corrupt(unpacker, "a packet that does not decode", err);
}

static int inflate_packets(struct unpacker *unpacker, ProtobufCBinaryData compressed,
			   struct schedscope_error *err)
{
	struct codec_buffers buffers = { compressed.data, (uint32_t)compressed.len, unpacker->inflated,
					 INFLATED_LIMIT };

	inflater_begin(unpacker->inflater, compressed.len && compressed.data[0] == 0x1f);
	if (compressed.len && inflater_run(unpacker->inflater, &buffers) == INFLATED_ALL) {
		unpacker->inflated_next = 0;
		unpacker->inflated_size = INFLATED_LIMIT - buffers.out_left;
		return 0;
	}
	return buffers.out_left ? unpacker_corrupt(unpacker, "compressed data that does not inflate", err)
				: over_limit(unpacker, "inflates to more than", INFLATED_LIMIT, err);
}

static int decompress_packets(struct unpacker *unpacker, ProtobufCBinaryData compressed,
			      struct schedscope_error *err)
{
	if (!unpacker->zstd && !(unpacker->zstd = ZSTD_createDCtx()))
		return error_no_memory(err);

	size_t size = ZSTD_decompressDCtx(unpacker->zstd, unpacker->inflated, INFLATED_LIMIT, compressed.data,
					  compressed.len);

	if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall)
		return over_limit(unpacker, "inflates to more than", INFLATED_LIMIT, err);
	if (ZSTD_isError(size))
		return unpacker_corrupt(unpacker, "compressed data that does not inflate", err);
	unpacker->inflated_next = 0;
	unpacker->inflated_size = size;
	unpacker->zstd_total += size;
	return input_check_ratio(unpacker->zstd_total, unpacker->input->bytes_read, err);
}

/* Leaves *out alone for a field that is not a packet. So does next_in_file(). */
static int next_inflated(struct unpacker *unpacker, const Pb__TracePacket **out, struct schedscope_error *err)
{
	const uint8_t *bytes = unpacker->inflated + unpacker->inflated_next;
	size_t left = unpacker->inflated_size - unpacker->inflated_next;
	struct wire_field frame;

	if (wire_read_field(bytes, left, &frame) != WIRE_FIELD_WHOLE || frame.size > left - frame.header_size)
		return unpacker_corrupt(unpacker, "compressed data that is not whole packets", err);
	unpacker->inflated_next += frame.header_size + frame.size;

	int rc = frame.tag == PACKET_TAG ? decode(unpacker, bytes + frame.header_size, frame.size, out, err)
					 : 0;

	if (*out && ((*out)->has_compressed_packets || (*out)->has_zstd_compressed_packets))
		return unpacker_corrupt(unpacker, "compressed packets nested more than the limit of one deep",
					err);
	return rc;
}

/* Returns 1 at the end of the input. */
static int next_in_file(struct unpacker *unpacker, const Pb__TracePacket **out, struct schedscope_error *err)
{
	struct input *input = unpacker->input;
	struct wire_field frame;
	int rc = input_fill(input, HEADER_BOUND, err);

	if (rc < 0)
		return rc;
	unpacker->packet_offset = input->offset;

	enum wire_result result =
		wire_read_field(input->buffer + input->start, input->end - input->start, &frame);

	if (result == WIRE_FIELD_INVALID)
		return unpacker_corrupt(unpacker, "bytes that do not begin a packet", err);
	if (result == WIRE_FIELD_WHOLE && frame.size > PACKET_LIMIT)
		return over_limit(unpacker, "is longer than", PACKET_LIMIT, err);
	if (result == WIRE_FIELD_WHOLE && (rc = input_fill(input, frame.header_size + frame.size, err)) < 0)
		return rc;
	if (result == WIRE_FIELD_SHORT || input->end - input->start < frame.header_size + frame.size) {
		unpacker->truncated = input->end > input->start || input->cut_short;
		return 1;
	}

	const uint8_t *bytes = input->buffer + input->start + frame.header_size;

	input_skip(input, frame.header_size + frame.size);
	if (frame.tag == PACKET_TAG)
		rc = decode(unpacker, bytes, frame.size, out, err);
	if (*out && (*out)->has_zstd_compressed_packets)
		return decompress_packets(unpacker, MOVE(*out)->zstd_compressed_packets, err);
	return *out && (*out)->has_compressed_packets
		       ? inflate_packets(unpacker, MOVE(*out)->compressed_packets, err)
		       : rc;
}

static int begin(struct unpacker *unpacker, struct schedscope_error *err)
{
	void *buffers = mmap(NULL, ARENA_SIZE + INFLATED_LIMIT, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (buffers == MAP_FAILED)
		return error_no_memory(err);
	unpacker->arena = buffers;
	unpacker->inflated = unpacker->arena + ARENA_SIZE;
	unpacker->inflater = inflater_new();
	return unpacker->inflater ? 0 : error_no_memory(err);
}

int unpacker_next(struct unpacker *unpacker, const Pb__TracePacket **out, struct schedscope_error *err)
{
	int rc = unpacker->arena ? 0 : begin(unpacker, err);

	*out = NULL;
	while (rc == 0 && !*out)
		rc = unpacker->inflated_next < unpacker->inflated_size ? next_inflated(unpacker, out, err)
								       : next_in_file(unpacker, out, err);
	return MIN(rc, 0);
}

void unpacker_release(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->zstd);
	free(unpacker->inflater);
	if (unpacker->arena)
		munmap(unpacker->arena, ARENA_SIZE + INFLATED_LIMIT);
}
