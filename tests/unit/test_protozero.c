#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <schedscope/message.h>

#include "sample.pb-c.h"
#include "unit.h"

enum {
	FIELD_CHILDREN = 536870911,
	MAX_DEPTH = 12,
	MAX_OUTPUT = 1 << 20
};

/* What one message holds. Writing and checking draw the same values from the same seed. */
struct contents {
	uint64_t numbers[5];
	uint8_t blob[300];
	size_t blob_size;
	uint64_t packed[20];
	size_t packed_count;
	size_t children;
};

static struct contents draw(uint64_t *seed, int depth)
{
	struct contents contents = { .blob_size = random_below(seed, 2) ? random_below(seed, 300) : 0 };

	contents.packed_count = random_below(seed, 20);
	contents.children = depth < MAX_DEPTH ? random_below(seed, 3) + (depth == 0) : 0;
	for (size_t i = 0; i < ARRAY_SIZE(contents.numbers); i++)
		contents.numbers[i] = random_magnitude(seed);
	for (size_t i = 0; i < contents.blob_size; i++)
		contents.blob[i] = (uint8_t)random_next(seed);
	for (size_t i = 0; i < contents.packed_count; i++)
		contents.packed[i] = random_magnitude(seed);
	return contents;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void write_sample(struct schedscope_message *message, uint64_t *seed, int depth)
{
	struct contents contents = draw(seed, depth);
	struct schedscope_message child;

	schedscope_message_uint(message, 1, contents.numbers[0]);
	schedscope_message_int(message, 2, (int64_t)~contents.numbers[1]);
	for (size_t i = 0; i < contents.children; i++) {
		schedscope_message_begin(message, FIELD_CHILDREN, &child);
		write_sample(&child, seed, depth + 1);
		schedscope_message_end(&child);
	}
	schedscope_message_sint(message, 3, (int64_t)(0 - contents.numbers[2]));
	schedscope_message_fixed32(message, 15, (uint32_t)contents.numbers[3]);
	schedscope_message_fixed64(message, 16, contents.numbers[4]);
	schedscope_message_double(message, 2047, (double)contents.numbers[0] / 7);
	schedscope_message_bytes(message, 2048, contents.blob, contents.blob_size);
	schedscope_message_begin(message, 70000, &child);
	for (size_t i = 0; i < contents.packed_count; i++)
		schedscope_message_raw_varint(&child, contents.packed[i]);
	schedscope_message_end(&child);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void check_sample(const Sample *sample, uint64_t *seed, int depth)
{
	struct contents contents = draw(seed, depth);

	assert_int_equal(sample->unsigned_number, contents.numbers[0]);
	assert_int_equal(sample->signed_number, ~contents.numbers[1]);
	assert_int_equal(sample->zigzag, 0 - contents.numbers[2]);
	assert_int_equal(sample->four_bytes, (uint32_t)contents.numbers[3]);
	assert_int_equal(sample->eight_bytes, contents.numbers[4]);
	assert_true(sample->real == (double)contents.numbers[0] / 7);
	assert_int_equal(sample->blob.len, contents.blob_size);
	assert_memory_equal(sample->blob.data, contents.blob, contents.blob_size);
	assert_int_equal(sample->n_packed, contents.packed_count);
	assert_memory_equal(sample->packed, contents.packed, contents.packed_count * sizeof(uint64_t));
	assert_int_equal(sample->n_children, contents.children);
	for (size_t i = 0; i < contents.children; i++)
		check_sample(sample->children[i], seed, depth + 1);
}

static size_t write_root(struct schedscope_stream *stream, uint64_t seed)
{
	struct schedscope_message root;

	REQUIRE(stream);
	schedscope_message_init(&root, stream);
	write_sample(&root, &seed, 0);
	return schedscope_stream_size(stream);
}

static void check_root(const uint8_t *bytes, size_t size, uint64_t seed)
{
	Sample *sample = sample__unpack(NULL, size, bytes);

	REQUIRE(sample);
	check_sample(sample, &seed, 0);
	sample__free_unpacked(sample, NULL);
}

static size_t chunk_size_for(uint64_t seed)
{
	return SCHEDSCOPE_STREAM_MIN_CHUNK + random_below(&seed, seed % 2 ? 8 : 2000);
}

static uint8_t output[MAX_OUTPUT];

TEST(random_messages_survive_any_chunk_size_on_the_heap)
{
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct schedscope_stream *stream = schedscope_stream_new_heap(chunk_size_for(seed));

		write_root(stream, ~seed);
		schedscope_stream_heap_reset(stream);

		size_t size = write_root(stream, seed);

		assert_int_equal(schedscope_stream_heap_copy(stream, output, size - 1), -ENOSPC);
		assert_int_equal(schedscope_stream_heap_copy(stream, output, size), 0);
		check_root(output, size, seed);
		schedscope_stream_free(stream);
	}
}

static size_t write_to(int fd, uint64_t seed)
{
	struct schedscope_stream *stream = schedscope_stream_new_file(fd, chunk_size_for(seed));
	size_t size = write_root(stream, seed);

	assert_int_equal(schedscope_stream_flush(stream), 0);
	schedscope_stream_free(stream);
	return size;
}

TEST(random_messages_survive_in_a_file_after_earlier_contents)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		SCOPED(close) int fd = memfd_create("sample", 0);

		assert_int_equal(write(fd, "before", 6), 6);
		fcntl(fd, F_SETFL, seed % 4 < 2 ? O_APPEND : 0);

		size_t size = write_to(fd, seed);

		assert_int_equal(pread(fd, output, sizeof(output), 0), 6 + size);
		assert_memory_equal(output, "before", 6);
		check_root(output + 6, size, seed);
	}
}

TEST(random_messages_survive_in_a_pipe)
{
	int ends[2];

	REQUIRE(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, MAX_OUTPUT) > 0);
	for (uint64_t seed = 0; seed < 200; seed++) {
		size_t size = write_to(ends[1], seed);

		assert_int_equal(read(ends[0], output, sizeof(output)), size);
		check_root(output, size, seed);
	}
}

TEST(a_file_takes_chunks_while_a_message_is_open)
{
	SCOPED(close) int fd = memfd_create("sample", 0);
	struct schedscope_stream *stream = schedscope_stream_new_file(fd, 64);
	struct schedscope_message root, child;

	schedscope_message_init(&root, stream);
	schedscope_message_begin(&root, 1, &child);
	schedscope_message_raw(&child, output, 1000);
	assert_in_range(lseek(fd, 0, SEEK_CUR), 1005 - 64, 1005);
	schedscope_message_end(&child);
	assert_int_equal(schedscope_stream_flush(stream), 0);
	assert_int_equal(pread(fd, output, 5, 0), 5);
	assert_memory_equal(output, "\x0a\xe8\x87\x80\x00", 5);
	schedscope_stream_free(stream);
}

TEST(a_reservation_skips_a_tail_that_is_too_short)
{
	struct schedscope_stream *stream = schedscope_stream_new_heap(16);

	schedscope_stream_append(stream, "0123456789abcd", 14);
	memset(schedscope_stream_reserve(stream, 4), 'R', 4);
	assert_int_equal(stream->written_before, 14);
	assert_int_equal(schedscope_stream_available(stream), 12);
	stream->write_ptr[0] = 'u';
	schedscope_stream_update_write_ptr(stream, stream->write_ptr + 1);
	schedscope_stream_new_chunk(stream);
	for (int i = 0; i < 17; i++)
		schedscope_stream_append_byte(stream, '.');
	assert_int_equal(schedscope_stream_size(stream), 36);
	assert_int_equal(schedscope_stream_heap_copy(stream, output, 36), 0);
	assert_memory_equal(output, "0123456789abcdRRRRu.................", 36);
	schedscope_stream_free(stream);
}

TEST(misuse_fails_the_stream)
{
	struct schedscope_stream *stream = schedscope_stream_new_heap(16);
	struct schedscope_message root, child;

	assert_null(schedscope_stream_new_heap(15));
	assert_null(schedscope_stream_new_file(-1, 0));
	assert_null(schedscope_stream_reserve(stream, 17));
	assert_int_equal(schedscope_stream_flush(stream), -EMSGSIZE);

	schedscope_stream_heap_reset(stream);
	schedscope_stream_append_byte(stream, 1);
	schedscope_stream_update_write_ptr(stream, stream->begin);
	assert_int_equal(schedscope_stream_flush(stream), -EINVAL);

	schedscope_stream_heap_reset(stream);
	schedscope_message_init(&root, stream);
	schedscope_message_begin(&root, 1, &child);
	stream->written_before += SCHEDSCOPE_MESSAGE_MAX_SIZE + 1;
	schedscope_message_end(&child);
	assert_int_equal(schedscope_stream_flush(stream), -EMSGSIZE);
	schedscope_stream_free(stream);
}

TEST(a_failed_write_is_kept_for_the_flush)
{
	SCOPED(close) int fd = open("/dev/full", O_WRONLY);

	for (uint64_t seed = 0; seed < 50; seed++) {
		struct schedscope_stream *stream = schedscope_stream_new_file(fd, chunk_size_for(seed));

		write_root(stream, seed);
		assert_int_equal(schedscope_stream_flush(stream), -ENOSPC);
		schedscope_stream_free(stream);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_messages_survive_any_chunk_size_on_the_heap),
		cmocka_unit_test(random_messages_survive_in_a_file_after_earlier_contents),
		cmocka_unit_test(random_messages_survive_in_a_pipe),
		cmocka_unit_test(a_file_takes_chunks_while_a_message_is_open),
		cmocka_unit_test(a_reservation_skips_a_tail_that_is_too_short),
		cmocka_unit_test(misuse_fails_the_stream),
		cmocka_unit_test(a_failed_write_is_kept_for_the_flush),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
