#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "symbols/jit_compilers.h"
#include "symbols/jit_file.h"
#include "unit.h"

enum {
	/* No process has a pid this high, so the test's perf map is nobody's. */
	UNUSED_PID = 1 << 23
};

static const char *name_at(struct jit_code *code, uint64_t address, uint64_t time)
{
	struct jit_history history;
	bool is_unsure;

	jit_code_find(code, address, &history);

	const struct jit_function *function = jit_history_at(&history, time, &is_unsure);

	return function ? function->name : is_unsure ? "unsure" : "none";
}

static size_t parse_map(struct jit_code *code, const char *text, struct jit_time written)
{
	return perf_map_parse(
		&(struct jit_part){
			.bytes = text, .size = strlen(text), .is_first = true, .written = written },
		code);
}

TEST(a_reused_address_has_each_name_in_its_time_and_none_between)
{
	struct jit_code code = { 0 };

	parse_map(&code, "1000 100 old\n", (struct jit_time){ 0, 10 });
	parse_map(&code, "1080 100 new\n", (struct jit_time){ 20, 30 });
	assert_string_equal(name_at(&code, 0x1090, 5), "old");
	assert_string_equal(name_at(&code, 0x1090, 19), "old");
	assert_string_equal(name_at(&code, 0x1090, 25), "unsure");
	assert_string_equal(name_at(&code, 0x1090, 30), "new");
	assert_string_equal(name_at(&code, 0x1180, 30), "none");
	jit_code_release(&code);
}

TEST(a_map_may_be_spelt_in_many_ways_and_end_in_half_a_line)
{
	const char *text = "\xef\xbb\xbf"
			   "10 1 a b \r\n0x20 0x1\tc\n\n30\n-1 5 d\n30 0 e\n40 1 \n50 1 hal";
	struct jit_code code = { 0 };

	assert_int_equal(parse_map(&code, text, (struct jit_time){ 0 }), strlen(text) - strlen("50 1 hal"));
	assert_int_equal(code.count, 2);
	assert_string_equal(name_at(&code, 0x10, 1), "a b");
	assert_string_equal(name_at(&code, 0x20, 1), "c");
	jit_code_release(&code);
}

TEST(lookups_agree_with_a_plain_array_while_replaced_code_is_forgotten)
{
	static uint32_t owners[1 << 16];
	static struct {
		uint32_t start, size;
	} made[200000];
	struct jit_code code = { 0 };
	uint64_t seed = 1;
	char name[16];

	for (uint32_t number = 1; number < ARRAY_SIZE(made); number++) {
		uint32_t start = random_below(&seed, ARRAY_SIZE(owners) - 64),
			 size = 1 + random_below(&seed, 63);

		made[number].start = start;
		made[number].size = size;
		for (uint32_t i = 0; i < size; i++)
			owners[start + i] = number;
		code.needed_from = number;
		jit_code_add(&code, start, size, (struct jit_time){ number, number }, name,
			     (size_t)sprintf(name, "%u", number));

		uint32_t chosen = number - random_below(&seed, MIN(number, 2000));
		bool is_live = number % 16 == 0;

		for (uint32_t i = 0; is_live && i < made[chosen].size; i++)
			is_live = owners[made[chosen].start + i] == chosen;
		if (is_live)
			assert_int_equal(strtoul(name_at(&code, made[chosen].start, number), NULL, 10),
					 chosen);
	}
	assert_true(code.memory < 2 * MIB);
	jit_code_release(&code);
}

TEST(a_dump_has_loads_and_moves_and_records_that_reach_beyond_a_part)
{
	/* A header, a load at time 10, a move at 20, and a load whose code is still to come. */
	static const uint64_t words[160] = {
		0x14a695444, 40,     0,	     0,	 0,   UINT64_C(64) << 32,     10, 0,
		0,	     0x1000, 16,     1,	 'f', UINT64_C(64) << 32 | 1, 20, 0,
		0,	     0x1000, 0x2000, 16, 1,   UINT64_C(9000) << 32,   30, 0,
		0,	     0x1000, 8000,   2,	 'g',
	};
	struct jit_part part = { (const char *)words, sizeof(words) - 1, .is_first = true,
				 .written = { 0, 100 } };
	struct jit_code code = { 0 };
	struct jitdump dump = { 0 };

	assert_int_equal(jitdump_parse(&dump, &part, &code), 40 + 64 + 64 + 9000);
	assert_string_equal(name_at(&code, 0x1000, 9), "none");
	assert_string_equal(name_at(&code, 0x1000, 29), "f");
	assert_string_equal(name_at(&code, 0x2000, 20), "f");
	assert_string_equal(name_at(&code, 0x1000, 30), "g");
	part.bytes += 8;
	part.size -= 8;
	jitdump_parse(&dump, &part, &code);
	assert_true(dump.is_damaged);
	jit_code_release(&code);
}

TEST(names_of_v8_are_taken_apart)
{
	static const struct {
		const char *text, *name, *source;
		uint32_t line;
	} cases[] = {
		{ "JS:*parse /app.js:3:14", "parse", "/app.js", 3 },
		{ "LazyCompile:~get size /my app/a.js:7", "get size", "/my app/a.js", 7 },
		{ "JS:^ file:///srv/b.mjs:9:1", "(anonymous b.mjs:9)", "/srv/b.mjs", 9 },
		{ "JS:+emit node:events:467:44", "emit", "node:events", 467 },
		{ "Builtin:ArrayMap", "Builtins_ArrayMap", "", 0 },
		{ "RegExp:a b:1", "RegExp:a b:1", "", 0 },
	};
	struct jit_name name;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		jit_name_parse(&(struct jit_compiler){ .is_v8 = true }, cases[i].text, &name);
		assert_string_equal(name.name, cases[i].name);
		assert_string_equal(name.source, cases[i].source);
		assert_int_equal(name.line, cases[i].line);
	}
}

struct follower {
	struct ledger ledger;
	struct address_spaces spaces;
	struct address_space space;
	struct jit_file file;
	struct jit_code code;
	char path[32];
	int fd;
};

static int begin_following(void **state)
{
	struct follower *follower = *state = calloc(1, sizeof(*follower));
	struct stack_record record = { .local_pid = getpid(),
				       .own_pid = UNUSED_PID + getpid(),
				       .uid = getuid() };

	REQUIRE(follower);
	follower->spaces.dso_cache.calls.ledger = &follower->ledger;
	jit_file_begin(&follower->file, &record, &follower->space);
	snprintf(follower->path, sizeof(follower->path), "/tmp/perf-%d.map", record.own_pid);
	follower->fd = open(follower->path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
	return follower->fd < 0;
}

static int end_following(void **state)
{
	struct follower *follower = *state;

	unlink(follower->path);
	close(follower->fd);
	jit_file_release(&follower->file, &follower->spaces);
	jit_code_release(&follower->code);
	address_spaces_release(&follower->spaces);
	free(follower);
	return 0;
}

/* Returns the name of address 0x10 once the text has been added to the map. */
static const char *after(struct follower *follower, const char *text)
{
	REQUIRE(write(follower->fd, text, strlen(text)) == (ssize_t)strlen(text));
	jit_file_read(&follower->file, &follower->spaces, &follower->space, &follower->code);
	return name_at(&follower->code, 0x10, UINT64_MAX);
}

TEST(a_map_is_followed_as_it_grows_and_when_it_is_written_anew)
{
	struct follower *follower = *state;

	assert_string_equal(after(follower, "10 1 first\n10 1 sec"), "first");
	assert_string_equal(after(follower, "ond\n"), "second");
	assert_string_equal(after(follower, ""), "second");
	assert_int_equal(follower->code.added, 2);
	REQUIRE(ftruncate(follower->fd, 0) == 0);
	assert_string_equal(after(follower, "10 1 a longer name than both of those before\n"),
			    "a longer name than both of those before");
}

TEST(a_map_that_anyone_may_write_is_refused_and_counted_once)
{
	struct follower *follower = *state;

	REQUIRE(fchmod(follower->fd, 0666) == 0);
	for (int i = 0; i < 2; i++)
		assert_string_equal(after(follower, "10 1 first\n"), "none");
	assert_int_equal(ledger_get(&follower->ledger, LEFT_OUT_UNTRUSTED_PERF_MAPS), 1);
}

TEST(a_map_that_grows_too_large_loses_all_names_and_is_counted_once)
{
	struct follower *follower = *state;

	assert_string_equal(after(follower, "10 1 first\n"), "first");
	REQUIRE(ftruncate(follower->fd, 129 * MIB) == 0);
	for (int i = 0; i < 2; i++)
		assert_string_equal(after(follower, "\n10 1 second\n"), "none");
	assert_int_equal(ledger_get(&follower->ledger, LEFT_OUT_STACK_TABLES_TOO_LARGE), 1);
}

#define FOLLOWING(test) cmocka_unit_test_setup_teardown(test, begin_following, end_following)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reused_address_has_each_name_in_its_time_and_none_between),
		cmocka_unit_test(a_map_may_be_spelt_in_many_ways_and_end_in_half_a_line),
		cmocka_unit_test(lookups_agree_with_a_plain_array_while_replaced_code_is_forgotten),
		cmocka_unit_test(a_dump_has_loads_and_moves_and_records_that_reach_beyond_a_part),
		cmocka_unit_test(names_of_v8_are_taken_apart),
		FOLLOWING(a_map_is_followed_as_it_grows_and_when_it_is_written_anew),
		FOLLOWING(a_map_that_anyone_may_write_is_refused_and_counted_once),
		FOLLOWING(a_map_that_grows_too_large_loses_all_names_and_is_counted_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
