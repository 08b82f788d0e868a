#include "base/clock.h"
#include "base/cpu_list.h"
#include "base/siphash.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "base/units.h"
#include "event/sorter.h"
#include "unit.h"

TEST(durations_and_sizes_parse_exactly)
{
	static const char *const bad[] = { "",	      "5",     "s",	 "-1s",	 "1e3s",
					   "nan",     "0x10s", "1.5.2s", "1,5s", "99999999999999999999s",
					   "200000d", "1m30",  "30s1m",	 "1s1s", "1m-3s",
					   "1m,30s" };
	struct schedscope_error err;
	uint64_t value;

#define ASSERT_PARSES(parse, text, expected)                                                                 \
	assert_true(parse(text, &value, &err) == 0 && value == (expected))
	ASSERT_PARSES(units_parse_duration, "1.1s", 1100 * NS_PER_MS);
	ASSERT_PARSES(units_parse_duration, ".5 ms", 500 * NS_PER_US);
	ASSERT_PARSES(units_parse_duration, "2m", 120 * NS_PER_S);
	ASSERT_PARSES(units_parse_duration, "0", 0);
	ASSERT_PARSES(units_parse_duration, "1m30s", 90 * NS_PER_S);
	ASSERT_PARSES(units_parse_duration, " 1 hour 2min 0.5s\n", 3720500 * NS_PER_MS);
	ASSERT_PARSES(units_parse_duration, "1s500ms", 1500 * NS_PER_MS);
	assert_true(units_parse_size("1G512M", &value, &err) < 0);
	ASSERT_PARSES(units_parse_duration, "1.00000000199999999999999999999s", NS_PER_S + 1);
	ASSERT_PARSES(units_parse_size, "64mb", 64 * MIB);
	ASSERT_PARSES(units_parse_size, "1.5GiB", 1536 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_true(units_parse_duration(bad[i], &value, &err) < 0);
		assert_non_null(strstr(err.message, bad[i]));
	}
}

TEST(numbers_read_well)
{
	assert_string_equal(units_duration(999).text, "999 ns");
	assert_string_equal(units_duration(12649000).text, "12.6 ms");
	assert_string_equal(units_duration(999700000).text, "1.00 s");
	assert_string_equal(units_size(1536).text, "1.50 KiB");
	assert_string_equal(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(escaping_keeps_letters_and_disarms_the_rest)
{
	char out[128];

	assert_string_equal(text_escape("na\xc3\xafve \xe6\x97\xa5", out, sizeof(out)),
			    "na\xc3\xafve \xe6\x97\xa5");
	assert_string_equal(text_escape("\033[2J\n\xc2\x9b\xff\xc0\xaf\xe6", out, sizeof(out)),
			    "\\x1b[2J\\x0a\\xc2\\x9b\\xff\\xc0\\xaf\\xe6");
	assert_string_equal(text_escape("\1\2\3", out, 10), "\\x01\\x02");
}

TEST(a_cpu_list_holds_what_its_mask_held)
{
	for (uint64_t round = 0; round < 200; round++) {
		uint64_t seed = round, mask[3];
		char list[CPU_LIST_SIZE(3)];

		for (size_t i = 0; i < ARRAY_SIZE(mask); i++)
			mask[i] = ~random_magnitude(&seed) >> random_below(&seed, 64);
		cpu_list_format(mask, 170, list);
		for (uint32_t cpu = 0; cpu < 192; cpu++)
			assert_int_equal(cpu_list_contains(list, cpu),
					 cpu < 170 && mask[cpu / 64] >> cpu % 64 & 1);
	}
}

static void compare_with_an_array(struct map map)
{
	static char values[500];
	bool present[ARRAY_SIZE(values)] = { false };
	uint64_t seed = 1;
	size_t count = 0;

	for (int step = 0; step < 100000; step++) {
		uint32_t key = random_below(&seed, ARRAY_SIZE(values));

		assert_ptr_equal(map_get(&map, key), present[key] ? &values[key] : NULL);
		count -= present[key];
		present[key] = random_below(&seed, 2);
		count += present[key];
		if (present[key])
			assert_true(map_put(&map, key, &values[key]));
		else
			map_remove(&map, key);
		assert_int_equal(map.count, count);
	}

	const char *value;

	MAP_FOR_EACH(&map, value) {
		assert_true(present[value - values]);
		present[value - values] = false;
		count--;
	}
	assert_int_equal(count, 0);
	map_release(&map, NULL);
}

TEST(a_map_agrees_with_an_array)
{
	compare_with_an_array((struct map){ 0 });
	compare_with_an_array((struct map){ .seed = 12345 });
}

static size_t longest_run(const struct map *map)
{
	size_t longest = 0;

	for (size_t i = 0, run = 0; i < map->capacity; i++) {
		run = map->slots[i].value ? run + 1 : 0;
		longest = MAX(longest, run);
	}
	return longest;
}

/* With a random hash, the odds of a run of a tenth of the keys are below one in 10^20. */
enum {
	CHOSEN_KEYS = 4000,
	CHOSEN_CAPACITY = 8192
};

TEST(chosen_keys_do_not_pile_up_or_change_the_order)
{
	static char values[CHOSEN_KEYS];

	/* The keys either share one home, or have homes side by side. */
	for (size_t stride = 0; stride <= 1; stride++) {
		const struct map target = { .capacity = CHOSEN_CAPACITY };
		struct map map = { 0 };
		const char *value, *expected = values;
		uint64_t key = 0;

		for (size_t i = 0; i < CHOSEN_KEYS; i++) {
			while (map_home(&target, ++key) != i * stride)
				continue;
			assert_true(map_put(&map, key, &values[i]));
			assert_ptr_equal(map_get(&map, key), &values[i]);
		}
		assert_int_equal(map.capacity, CHOSEN_CAPACITY);
		assert_in_range(longest_run(&map), 1, CHOSEN_KEYS / 10);
		MAP_FOR_EACH(&map, value)
			assert_ptr_equal(value, expected++);
		assert_ptr_equal(expected, values + CHOSEN_KEYS);
		map_release(&map, NULL);
	}
}

TEST(chosen_names_do_not_pile_up)
{
	const struct map target = { .capacity = CHOSEN_CAPACITY };
	struct string_pool pool = { 0 }, trial = { 0 };

	for (unsigned i = 0; pool.count < CHOSEN_KEYS; i++) {
		char name[16];
		size_t slot = 0;

		snprintf(name, sizeof(name), "%u", i);
		string_pool_intern(&trial, name, sizeof(name));
		while (!trial.by_hash.slots[slot].value)
			slot++;
		if (map_home(&target, trial.by_hash.slots[slot].key) < CHOSEN_CAPACITY / 8)
			assert_int_not_equal(string_pool_intern(&pool, name, sizeof(name)), 0);
		string_pool_release(&trial);
	}
	assert_in_range(longest_run(&pool.by_hash), 1, CHOSEN_KEYS / 10);
	string_pool_release(&pool);
}

TEST(siphash_gives_the_value_in_its_paper)
{
	const uint64_t key[2] = { 0x0706050403020100, 0x0f0e0d0c0b0a0908 };

	assert_int_equal(siphash(key, "\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16", 15), 0xa129ca6149be45e5);
}

TEST(equal_strings_share_an_id)
{
	struct string_pool pool = { 0 };
	uint32_t id = string_pool_intern(&pool, "abc", 2);

	assert_int_equal(string_pool_intern(&pool, "ab\0x", 4), id);
	assert_int_not_equal(string_pool_intern(&pool, "abc", 3), id);
	assert_string_equal(string_pool_get(&pool, id), "ab");
	assert_string_equal(string_pool_get(&pool, string_pool_intern(&pool, NULL, 0)), "");
	string_pool_release(&pool);
}

struct order_check {
	struct event last;
	uint64_t until;
	int32_t count;
};

/* `cpu` is the lane, and `tid` counts the events pushed. */
static void check_order(void *context, const struct event *const *events, size_t count)
{
	struct order_check *check = context;

	for (size_t i = 0; i < count; i++, check->count++) {
		const struct event *event = events[i], *last = &check->last;

		assert_in_range(event->time, last->time, check->until);
		if (event->time == last->time)
			assert_true(event->cpu > last->cpu ||
				    (event->cpu == last->cpu && event->tid > last->tid));
		check->last = *event;
	}
}

TEST(the_sorter_orders_by_time_then_lane_then_arrival)
{
	for (uint64_t round = 0; round < 100; round++) {
		uint64_t seed = round, scale = round % 4 ? 1 : UINT64_C(1) << 48;
		uint32_t lanes = 1 + random_below(&seed, round % 3 ? 40 : 2);
		struct order_check check = { 0 };
		struct sorter sorter = { 0 };
		int32_t pushed = 0;

		for (int drain = 0; drain < 10; drain++) {
			for (uint32_t left = random_below(&seed, 1000); left; left--) {
				struct event event = { .time = check.until + 1 +
							       scale * random_below(&seed, 300) };

				event.cpu = (uint16_t)random_below(&seed, lanes);
				event.tid = ++pushed;
				sorter_push(&sorter, event.cpu, &event);
			}
			check.until = drain < 9 ? check.until + scale * 150 : UINT64_MAX;
			sorter_drain(&sorter, check.until, check_order, &check);
		}
		assert_int_equal(check.count, pushed);
		sorter_release(&sorter);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_and_sizes_parse_exactly),
		cmocka_unit_test(numbers_read_well),
		cmocka_unit_test(escaping_keeps_letters_and_disarms_the_rest),
		cmocka_unit_test(a_cpu_list_holds_what_its_mask_held),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(chosen_keys_do_not_pile_up_or_change_the_order),
		cmocka_unit_test(chosen_names_do_not_pile_up),
		cmocka_unit_test(siphash_gives_the_value_in_its_paper),
		cmocka_unit_test(equal_strings_share_an_id),
		cmocka_unit_test(the_sorter_orders_by_time_then_lane_then_arrival),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
