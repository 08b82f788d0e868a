/* Records of sleeps, objects and completions into events. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "capture/streams.h"
#include "script.h"
#include "unit.h"

#define KEY(n) (1ULL << 63 | (n))

enum {
	INDEX_SLEEPING = 1,
	INDEX_BLOCKED = 2,
	DISK = 9
};

struct fixture {
	struct model model;
	struct sorter sorter;
	struct sleep_decoder decoder;
};

static void fixture_init(struct fixture *fx)
{
	*fx = (struct fixture){ .decoder = { .sorter = &fx->sorter, .objects.model = &fx->model } };
}

static void fixture_release(struct fixture *fx)
{
	sleep_decoder_release(&fx->decoder);
	sorter_release(&fx->sorter);
	model_release(&fx->model);
}

static const char *describe(struct fixture *fx, uint64_t key, enum object_type type, const char *text,
			    size_t size)
{
	struct object_record record = { .tag = TAG_OBJECT, .type = type, .key = key };

	memcpy(record.text, text, size);
	sleep_decoder_take(&fx->decoder, &record, offsetof(struct object_record, text) + size);
	return sleep_objects_text(&fx->decoder.objects, key);
}

#define DESCRIBE(fx, key, type, text) describe(fx, key, type, text, sizeof(text))

static uint32_t use_file(struct fixture *fx, uint64_t number)
{
	char name[32];

	describe(fx, KEY(number), OBJECT_PATH, name, (size_t)snprintf(name, sizeof(name), "%lu", number) + 1);
	return sleep_objects_intern(&fx->decoder.objects, KEY(number));
}

TEST(objects_are_named_as_their_users_know_them)
{
	char longest[PATH_NAMES_SIZE + PATH_NAME_SIZE];
	struct fixture fx;

	fixture_init(&fx);
	assert_string_equal(DESCRIBE(&fx, KEY(1), OBJECT_PATH, "c\0b\0a"), "/a/b/c");
	assert_string_equal(DESCRIBE(&fx, KEY(2), OBJECT_PATH, ""), "/");
	assert_string_equal(DESCRIBE(&fx, KEY(3), OBJECT_CUT_PATH, "c\0b"), ".../b/c");
	assert_string_equal(DESCRIBE(&fx, KEY(4), OBJECT_DETACHED_PATH, "[timerfd]"), "timerfd");
	assert_string_equal(DESCRIBE(&fx, KEY(5), OBJECT_UNIX, "\0bus"), "@bus");
	assert_string_equal(DESCRIBE(&fx, KEY(6), OBJECT_NAME, "xfs_ilock.isra.0 [xfs]"), "xfs_ilock");
	memset(longest, 'x', sizeof(longest));
	assert_int_equal(strlen(describe(&fx, KEY(7), OBJECT_CUT_PATH, longest, sizeof(longest))),
			 sizeof(longest) + 4);
	assert_int_equal(ledger_get(&fx.model.ledger, LEFT_OUT_OBJECT_PATHS), 2);
	fixture_release(&fx);
}

TEST(an_uninterruptible_sleep_in_a_sockets_call_is_not_a_wait_for_the_peer)
{
	struct sleep_record record = { .state = INDEX_BLOCKED,
				       .call = CALL_WRITE,
				       .file_type = FILE_SOCKET,
				       .clues = CLUE_CHOSEN | CLUE_WRITING | CLUE_CONNECTED,
				       .function = KEY(1) };
	struct fixture fx;

	fixture_init(&fx);
	DESCRIBE(&fx, KEY(1), OBJECT_NAME, "__lock_sock");

	struct sleep_facts facts = sleep_decoder_facts(&fx.decoder, &record);

	assert_int_equal(facts.kind, SLEEP_OTHER);
	assert_int_equal(facts.flags, 0);
	assert_string_equal(string_pool_get(&fx.model.strings, facts.object), "__lock_sock");
	record.state = INDEX_SLEEPING;
	assert_int_equal(sleep_decoder_facts(&fx.decoder, &record).flags, SLEEP_WRITING | SLEEP_CONNECTED);
	fixture_release(&fx);
}

TEST(names_that_nothing_uses_are_forgotten_but_not_that_of_a_hang)
{
	struct sleep_facts *facts = calloc(1, sizeof(*facts));
	struct fixture fx;

	fixture_init(&fx);

	uint32_t hung = facts->object = use_file(&fx, 1), busy = use_file(&fx, 2);

	script_switch(&fx.model, 10, 0, 0, SWITCH_RUNNABLE, 7);
	script_switch(&fx.model, 20, 0, 7, SWITCH_BLOCKED, 0);
	script_event(&fx.model,
		     (struct event){ .time = 30, .kind = EVENT_SLEEP_FACTS, .tid = 7, .sleep_facts = facts });
	for (uint64_t round = 0, number = 3; round < 12; round++) {
		for (int i = 0; i < 10000; i++)
			assert_int_not_equal(use_file(&fx, number++), 0);
		assert_int_equal(use_file(&fx, 2), busy);
		sleep_objects_forget(&fx.decoder.objects);
		assert_in_range(fx.model.strings.count, 10000, 30002);
	}
	assert_string_equal(string_pool_get(&fx.model.strings, hung), "/1");
	fixture_release(&fx);
}

TEST(names_beyond_the_limit_are_counted)
{
	struct fixture fx;
	uint64_t number = 1;

	fixture_init(&fx);
	while (use_file(&fx, number))
		assert_true(++number < MIB);
	assert_int_equal(ledger_get(&fx.model.ledger, LEFT_OUT_OBJECT_NAMES), 1);
	assert_string_equal(DESCRIBE(&fx, DISK, OBJECT_NAME, "vda"), "vda");
	fixture_release(&fx);
}

TEST(completions_are_summed_for_each_process_and_millisecond)
{
	struct fixture fx;
	uint64_t bytes = 0;

	fixture_init(&fx);
	DESCRIBE(&fx, DISK, OBJECT_NAME, "vda");
	for (uint64_t i = 0; i < 300; i++) {
		uint64_t bits = BITS_PUT(BITS_TID, 5 + i % 2) | BITS_PUT(BITS_SERVED_DISK, DISK) |
				BITS_PUT(BITS_SERVED_SECTORS, 8);

		sleep_decoder_add_served(&fx.decoder, (struct record){ NS_PER_S + i * 10 * NS_PER_US, bits },
					 0);
	}
	sleep_decoder_flush_served(&fx.decoder);
	assert_int_equal(fx.sorter.lanes[0].end, 6);
	for (const struct event *event = fx.sorter.lanes[0].events; event < fx.sorter.lanes[0].events + 6;
	     event++) {
		assert_int_equal(event->served.requests, 50);
		assert_string_equal(string_pool_get(&fx.model.strings, event->served.device), "vda");
		bytes += event->served.bytes;
	}
	assert_int_equal(bytes, 300 * 4096);
	fixture_release(&fx);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(objects_are_named_as_their_users_know_them),
		cmocka_unit_test(an_uninterruptible_sleep_in_a_sockets_call_is_not_a_wait_for_the_peer),
		cmocka_unit_test(names_that_nothing_uses_are_forgotten_but_not_that_of_a_hang),
		cmocka_unit_test(names_beyond_the_limit_are_counted),
		cmocka_unit_test(completions_are_summed_for_each_process_and_millisecond),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
