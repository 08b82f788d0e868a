/* The perf events of stacks, against a made-up kernel that has a cycle counter; and the off-CPU stamps. */
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "capture/offcpu_stamps.h"
#include "capture/stack_samplers.h"
#include "unit.h"

static struct perf_event_attr opened[2];
static size_t opened_count;

/* These three stand in for libc's. Every event opens, as a piece of plain memory. */
long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
	int fd = memfd_create("event", MFD_CLOEXEC);
	va_list arguments;

	REQUIRE(opened_count < ARRAY_SIZE(opened) && ftruncate(fd, MIB) == 0);
	va_start(arguments, number);
	opened[opened_count++] = *va_arg(arguments, struct perf_event_attr *);
	va_end(arguments);
	return fd;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int epoll_ctl(int epoll_fd, int operation, int fd, struct epoll_event *event)
{
	return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
	return 0;
}

static struct samplers open_samplers(void)
{
	struct samplers samplers = { .cpus = 1, .frequency = 100 };

	opened_count = 0;
	REQUIRE(samplers_open(&samplers, NULL) == 0);
	return samplers;
}

TEST(samples_come_evenly_in_time_even_where_cycles_can_be_counted)
{
	struct samplers samplers = open_samplers();

	assert_int_equal(opened[1].type, PERF_TYPE_SOFTWARE);
	assert_int_equal(opened[1].config, PERF_COUNT_SW_CPU_CLOCK);
	assert_false(opened[1].freq);
	assert_int_equal(opened[1].sample_period, 10 * NS_PER_MS);
	samplers_close(&samplers);
}

TEST(lost_reports_are_counted_and_put_mappings_in_doubt_from_the_last_that_came)
{
	const struct {
		struct perf_event_header header;
		uint64_t ids, count, time;
	} records[] = { { { PERF_RECORD_FORK, 0, sizeof(*records) }, 0, 0, 100 },
			{ { PERF_RECORD_LOST, 0, sizeof(*records) }, 0, 42, 900 } };
	struct samplers samplers = open_samplers();
	struct perf_event_mmap_page *control = samplers.items[0].sideband;
	struct ledger ledger = { 0 };
	struct address_spaces spaces = { .dso_cache.calls.ledger = &ledger };

	control->data_offset = 4 * KIB;
	control->data_size = 256 * KIB;
	control->data_head = sizeof(records);
	memcpy((char *)control + control->data_offset, records, sizeof(records));
	address_spaces_note(&spaces, (struct change){ .time = 50, .kind = CHANGE_EXEC, .pid = 5 });
	samplers_read_changes(&samplers, &spaces);
	address_spaces_advance(&spaces, 99);
	assert_non_null(map_get(&spaces.by_pid, 5));
	address_spaces_advance(&spaces, 101);
	assert_null(map_get(&spaces.by_pid, 5));
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_MAPPING_REPORTS), 42);
	address_spaces_release(&spaces);
	samplers_close(&samplers);
}

TEST(a_sleep_of_any_length_looks_long_and_a_short_one_does_not)
{
	const uint32_t longest_minimum = OFFCPU_STAMP(SCHEDSCOPE_CAPTURE_MAX_MIN_BLOCK) - OFFCPU_STAMP(0);
	_Atomic uint32_t words[] = { OFFCPU_STAMP(0), 0, OFFCPU_NONE, OFFCPU_OWES_USER_STACK };

	for (uint64_t now = OFFCPU_AGING_PERIOD; now < 5000 * NS_PER_S; now += NS_PER_S) {
		words[1] = OFFCPU_STAMP(now - NS_PER_MS);
		if (now % OFFCPU_AGING_PERIOD == 0)
			offcpu_stamps_age_words(words, ARRAY_SIZE(words), now);
		assert_true(OFFCPU_IS_STAMP(words[0]) && OFFCPU_STAMP(now) - words[0] >= longest_minimum);
		assert_int_equal(words[1], OFFCPU_STAMP(now - NS_PER_MS));
	}
	assert_int_equal(words[2], OFFCPU_NONE);
	assert_int_equal(words[3], OFFCPU_OWES_USER_STACK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_come_evenly_in_time_even_where_cycles_can_be_counted),
		cmocka_unit_test(lost_reports_are_counted_and_put_mappings_in_doubt_from_the_last_that_came),
		cmocka_unit_test(a_sleep_of_any_length_looks_long_and_a_short_one_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
