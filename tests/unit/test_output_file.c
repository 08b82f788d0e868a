/* What other users plant needs root to set up, so tests/system/test_hosts.py has that. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/output_file.h"
#include "unit.h"

static void write_file(const char *path, const char *text)
{
	struct output_file file;

	REQUIRE(output_file_open(&file, path, (struct output_file_options){ 0 }, NULL) == 0);
	REQUIRE(write(file.fd, text, strlen(text)) > 0);
	assert_int_equal(output_file_commit(&file, NULL), 0);
	assert_int_equal(output_file_close(&file, NULL), 0);
}

static void assert_holds(const char *path, const char *text)
{
	SCOPED(close) int fd = open(path, O_RDONLY);
	char found[16] = "";

	REQUIRE(read(fd, found, sizeof(found) - 1) > 0);
	assert_string_equal(found, text);
}

TEST(a_link_stays_and_its_target_becomes_old)
{
	struct stat status;

	REQUIRE(mkdir("a", 0700) == 0 && symlink("a", "b") == 0 && symlink("../b/real", "a/link") == 0);
	write_file("b/link", "first");
	write_file("b/link", "second");
	assert_holds("a/real", "second");
	assert_holds("a/real.old", "first");
	assert_true(lstat("a/link", &status) == 0 && S_ISLNK(status.st_mode));
	assert_true(stat("a/real", &status) == 0 && (status.st_mode & 0777) == 0600);
}

TEST(a_file_that_is_not_committed_leaves_no_trace)
{
	struct output_file file;

	REQUIRE(mkdir("empty", 0700) == 0);
	REQUIRE(output_file_open(&file, "empty/file", (struct output_file_options){ 0 }, NULL) == 0);
	assert_int_equal(output_file_close(&file, NULL), 0);
	assert_int_equal(rmdir("empty"), 0);
}

TEST(descriptors_pipes_and_devices_are_streams)
{
	SCOPED(close) int fd = open("plain", O_WRONLY | O_CREAT, 0600);
	char path[32];

	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	REQUIRE(mkfifo("fifo", 0600) == 0);
	assert_true(output_file_is_stream(path) && output_file_is_stream("fifo") &&
		    output_file_is_stream("/dev/null"));
	assert_false(output_file_is_stream("plain") || output_file_is_stream("absent"));
	write_file(path, "in place");
	assert_holds("plain", "in place");
	assert_int_equal(access("plain.old", F_OK), -1);
}

TEST(bad_paths_name_their_cause)
{
	const struct {
		const char *path;
		int code;
	} cases[] = { { "loop", -ELOOP }, { ".", -EISDIR },	      { "/", -EISDIR },
		      { "", -ENOENT },	  { "absent/file", -ENOENT }, { "/dev/null/file", -ENOTDIR } };
	struct schedscope_error err;
	struct output_file file;

	REQUIRE(symlink("loop", "loop") == 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(
			output_file_open(&file, cases[i].path, (struct output_file_options){ 0 }, &err),
			cases[i].code);
		assert_non_null(strstr(err.message, cases[i].path));
	}
}

/* It runs in an empty directory. */
int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_link_stays_and_its_target_becomes_old),
					    cmocka_unit_test(a_file_that_is_not_committed_leaves_no_trace),
					    cmocka_unit_test(descriptors_pipes_and_devices_are_streams),
					    cmocka_unit_test(bad_paths_name_their_cause) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
