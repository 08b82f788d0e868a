#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "symbols/walk.h"
#include "unit.h"

enum {
	PAGE = 4096,
	HUNG_PID = 1 << 30
};

static sem_t gate;
static struct ledger ledger;
static struct address_spaces spaces = { .dso_cache.calls.ledger = &ledger };
static struct address_space space;
static struct stack_record record;
static struct walk walk = { .record = &record, .spaces = &spaces, .space = &space };

/* This stands in for libc's, so that one process can hang. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long count, const struct iovec *theirs,
			 unsigned long their_count, unsigned long flags)
{
	if (pid == HUNG_PID)
		return sem_wait(&gate);
	return syscall(SYS_process_vm_readv, pid, ours, count, theirs, their_count, flags);
}

static uint64_t failures(void)
{
	return ledger_get(&ledger, LEFT_OUT_STACK_READS_TIMED_OUT) +
	       ledger_get(&ledger, LEFT_OUT_STACK_READS_SKIPPED);
}

/* On a starved machine any read can time out, and is then tried again. */
#define PATIENTLY(read)                                                                                      \
	({                                                                                                   \
		bool result = false;                                                                         \
		for (uint64_t before = UINT64_MAX; before != failures();) {                                  \
			before = failures();                                                                 \
			space.reads_paid_until = 0;                                                          \
			process_memory_forget(&spaces.memory);                                               \
			result = (read);                                                                     \
		}                                                                                            \
		result;                                                                                      \
	})

TEST(a_hole_fails_only_the_ranges_that_touch_it)
{
	char *pages = mmap(NULL, 3UL * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	     got[3][4];
	uint64_t start = (uintptr_t)pages;
	struct memory_range ranges[] = { { start, got[0], 4, false },
					 { start + PAGE - 2, got[1], 4, false },
					 { start + 2UL * PAGE, got[2], 4, false } };

	memset(pages, 'a', 3UL * PAGE);
	mprotect(pages + PAGE, PAGE, PROT_NONE);
	record.local_pid = record.local_tid = getpid();
	assert_false(PATIENTLY(process_memory_read_ranges(&walk, ranges, ARRAY_SIZE(ranges))));
	assert_memory_equal(got, "aaaa\0\0\0\0aaaa", sizeof(got));
	assert_false(PATIENTLY(process_memory_read(&walk, start + PAGE - 2, got, 4)));
	assert_memory_equal(got, "\0\0\0", 4);
	pages[PAGE - 1] = '\0';
	assert_true(PATIENTLY(process_memory_read_text(&walk, start + PAGE - 2, got[0], sizeof(got[0]))));
	assert_string_equal(got[0], "a");
	munmap(pages, 3UL * PAGE);
}

static bool sees_change_only_in_later_stack(void)
{
	static volatile uint64_t value;
	uint64_t address = (uintptr_t)&value;

	value = 1;
	record.header.time = clock_kernel_ns(0);

	uint64_t first = process_memory_u64(&walk, address);

	value = 2;

	uint64_t cached = process_memory_u64(&walk, address);

	record.header.time = clock_kernel_ns(0) + 1;
	return first == 1 && cached == 1 && process_memory_u64(&walk, address) == 2;
}

TEST(a_cached_page_is_never_older_than_the_stack)
{
	record.local_pid = record.local_tid = getpid();
	assert_true(PATIENTLY(sees_change_only_in_later_stack()));
}

TEST(a_process_that_hangs_holds_up_no_other)
{
	uint64_t value = 7, got, timeouts = ledger_get(&ledger, LEFT_OUT_STACK_READS_TIMED_OUT);
	struct memory_range range = { (uintptr_t)&value, &got, sizeof(got), false };

	record.local_pid = record.local_tid = HUNG_PID;
	space.reads_paid_until = 0;
	assert_false(process_memory_read_ranges(&walk, &range, 1));
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_READS_TIMED_OUT), timeouts + 1);
	record.local_pid = record.local_tid = getpid();
	assert_true(PATIENTLY(process_memory_read_ranges(&walk, &range, 1)));
	assert_int_equal(got, value);
	sem_post(&gate);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hole_fails_only_the_ranges_that_touch_it),
		cmocka_unit_test(a_cached_page_is_never_older_than_the_stack),
		cmocka_unit_test(a_process_that_hangs_holds_up_no_other),
	};

	sem_init(&gate, 0, 0);

	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	address_spaces_release(&spaces);
	return failed;
}
