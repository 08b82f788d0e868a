/* Finding the files and mappings that stacks are unwound with. The test is its own subject. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/text.h"
#include "symbols/address_spaces.h"
#include "symbols/files.h"
#include "unit.h"

enum {
	/* This pid is above any real one. */
	GONE_PID = 1 << 23
};

static ino_t inode_of(int handle)
{
	SCOPED(close) int held = handle;
	struct stat status;

	return held >= 0 && fstat(held, &status) == 0 ? status.st_ino : 0;
}

TEST(a_path_leads_where_the_kernel_says_inside_a_root)
{
	static const char *const links[][2] = { { "/a/b", "absolute" },	     { "../../../..", "a/out" },
						{ "b/../b/file", "a/near" }, { "loop", "loop" },
						{ "/etc", "a/b/etc" },	     { "/absolute/", "a/b/again" } };
	static const char *const names[] = { "a",    "b",   "file",  "absolute", "out", "near",
					     "loop", "etc", "again", "..",	 ".",	"" };
	uint64_t seed = 1;
	size_t found = 0;

	REQUIRE(mkdir("root", 0700) == 0 && mkdir("root/a", 0700) == 0 && mkdir("root/a/b", 0700) == 0);
	close(creat("root/a/b/file", 0600));

	SCOPED(close) int root = open("root", O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		REQUIRE(symlinkat(links[i][0], root, links[i][1]) == 0);
	for (int round = 0; round < 20000; round++) {
		bool follows = random_below(&seed, 2);
		struct open_how how = { .flags = O_PATH | (follows ? 0 : O_NOFOLLOW),
					.resolve = RESOLVE_IN_ROOT };
		char path[128] = "";
		int theirs;

		for (uint32_t depth = random_below(&seed, 4); depth--;)
			text_append(path, sizeof(path), "/%s", names[random_below(&seed, ARRAY_SIZE(names))]);
		text_append(path, sizeof(path), "/%s", (const char *[]){ "file", "near", "etc" }[round % 3]);
		/* A rename or a mount anywhere makes the kernel give up on "..". */
		do
			theirs = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
		while (theirs < 0 && errno == EAGAIN);
		found += theirs >= 0;
		if (inode_of(files_find_in(root, path, follows)) != inode_of(theirs))
			fail_msg("%s", path);
	}
	assert_true(found > 100);
}

/* Copies this program, and describes a mapping of the copy by a process that has gone. */
static struct mapped_file copy_program(const char *name, char path[PATH_MAX])
{
	SCOPED(close) int from = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	SCOPED(close) int to = creat(name, 0700);
	struct stat status;

	while (sendfile(to, from, NULL, GIB) > 0)
		continue;
	REQUIRE(fstat(to, &status) == 0 && realpath(name, path));
	return (struct mapped_file){ .tid = GONE_PID,
				     .pid = GONE_PID,
				     .device = status.st_dev,
				     .inode = status.st_ino,
				     .time = clock_kernel_ns(0),
				     .path = path };
}

static struct elf_image *elf_image_of(struct dso_cache *dso_cache, struct dso **dso, struct mapped_file file)
{
	return dso_cache_image(dso_cache, dso, file, &(uint64_t){ 0 });
}

TEST(a_file_that_goes_before_any_stack_needs_it_is_still_read)
{
	struct dso_cache dso_cache = { 0 };
	char path[PATH_MAX];
	struct mapped_file file = copy_program("brief", path);
	struct dso *dso = dso_cache_acquire(&dso_cache, &file, true);

	/* Closing a file that is really open waits for a FUSE or NFS server. */
	assert_true(fcntl(dso->handle, F_GETFL) & O_PATH);
	unlink(path);
	/* The handle stays however far the unwinder has fallen behind. */
	dso_cache_gc(&dso_cache, file.time + 1000 * NS_PER_S);
	assert_non_null(elf_image_of(&dso_cache, &dso, file));
	dso_cache_gc(&dso_cache, file.time + 1001 * NS_PER_S);
	assert_int_equal(dso->handle, -1);
	dso_cache_release(&dso_cache);
}

TEST(a_file_that_was_written_after_it_was_mapped_lends_no_names)
{
	struct dso_cache dso_cache = { 0 };
	char path[PATH_MAX];
	struct mapped_file file = copy_program("rewritten", path), earlier = file;
	struct dso *dso = dso_cache_acquire(&dso_cache, &file, true);

	earlier.time = 1;
	assert_non_null(elf_image_of(&dso_cache, &dso, file));
	assert_null(elf_image_of(&dso_cache, &dso, earlier));
	dso_cache_release(&dso_cache);
}

TEST(a_likely_match_is_not_shared_with_other_mappings)
{
	struct dso_cache dso_cache = { 0 };
	char path[PATH_MAX];
	struct mapped_file file = copy_program("lookalike", path);

	file.device++;

	struct mapped_file forger = file;

	forger.tid = forger.pid = getpid();

	struct dso *forged = dso_cache_acquire(&dso_cache, &forger, true);
	struct dso *dso = dso_cache_acquire(&dso_cache, &file, true);

	assert_non_null(elf_image_of(&dso_cache, &forged, forger));
	assert_null(elf_image_of(&dso_cache, &dso, file));
	dso_cache_release(&dso_cache);
}

static void note_map_in(struct address_spaces *spaces, int32_t pid, uint64_t time, uint64_t start,
			bool matches_filter)
{
	address_spaces_note(spaces, (struct change){ .time = time,
						     .kind = CHANGE_MAP,
						     .pid = pid,
						     .matches_filter = matches_filter,
						     .vma = { start, start + 1, .time = time } });
}

static void note_map(struct address_spaces *spaces, uint64_t time, uint64_t start, bool matches_filter)
{
	note_map_in(spaces, getpid(), time, start, matches_filter);
}

TEST(unmapped_vmas_do_not_pile_up_and_live_ones_stay)
{
	const uint64_t live = (uintptr_t)note_map, count = 30000;

	for (int matches_filter = 0; matches_filter < 2; matches_filter++) {
		struct address_spaces spaces = { 0 };

		note_map(&spaces, 0, live, matches_filter);
		for (uint64_t i = 1; i <= count; i++)
			note_map(&spaces, i * NS_PER_MS, i, matches_filter);
		address_spaces_advance(&spaces, UINT64_MAX);

		const struct address_space *space = map_get(&spaces.by_pid, (uint32_t)getpid());

		REQUIRE(space);
		assert_true(space->count < count / 3);
		assert_non_null(address_space_find(space, count));
		/* To know what is live, we would have to read the maps of a task outside the filter. */
		assert_int_equal(address_space_find(space, live) != NULL, matches_filter);
		assert_non_null(address_space_find(address_spaces_get(&spaces, getpid(), getpid()), live));
		address_spaces_release(&spaces);
	}
}

TEST(a_process_that_has_gone_keeps_its_vmas_up_to_a_limit)
{
	const int32_t gone = INT32_MAX; /* No kernel gives out this id. */
	const uint64_t many = 30000, too_many = 100000;
	struct address_spaces spaces = { 0 };

	for (uint64_t i = 1; i <= too_many; i++)
		note_map_in(&spaces, gone, i * NS_PER_MS, i, true);
	address_spaces_advance(&spaces, many * NS_PER_MS);

	const struct address_space *space = address_spaces_get(&spaces, gone, gone);

	REQUIRE(space);
	assert_non_null(address_space_find(space, 1));
	assert_int_equal(space->count, many);
	address_spaces_advance(&spaces, UINT64_MAX);
	assert_true(space->count < too_many / 2);
	address_spaces_release(&spaces);
}

TEST(maps_do_not_show_a_stack_what_was_mapped_after_it)
{
	const uint64_t later = (uintptr_t)note_map;
	struct address_spaces spaces = { 0 };

	note_map(&spaces, 100, later, true);
	address_spaces_advance(&spaces, 99);

	const struct address_space *space = address_spaces_get(&spaces, getpid(), getpid());

	assert_null(address_space_find(space, later));
	assert_non_null(address_space_find(space, later + 1));
	address_spaces_advance(&spaces, 100);
	assert_non_null(address_space_find(space, later));
	address_spaces_release(&spaces);
}

TEST(a_table_that_is_too_large_is_counted)
{
	struct ledger ledger = { 0 };
	struct dso_cache dso_cache = { .calls.ledger = &ledger };
	char path[PATH_MAX];
	struct mapped_file file = copy_program("large", path);
	SCOPED(close) int fd = open(path, O_RDWR | O_CLOEXEC);
	SCOPED(elf_end) Elf *elf = elf_file_open(fd);
	GElf_Shdr table;
	GElf_Ehdr header;
	size_t index = elf_ndxscn(elf_file_section(elf, ".symtab", &table));

	table.sh_size = LARGEST_SECTION + table.sh_entsize;
	REQUIRE(index && gelf_getehdr(elf, &header));
	REQUIRE(pwrite(fd, &table, sizeof(table), (off_t)(header.e_shoff + index * sizeof(table))) > 0);
	file.time = clock_kernel_ns(0);

	struct dso *dso = dso_cache_acquire(&dso_cache, &file, true);

	assert_non_null(elf_image_of(&dso_cache, &dso, file));
	assert_int_equal(ledger_get(&ledger, LEFT_OUT_STACK_TABLES_TOO_LARGE), 1);
	dso_cache_release(&dso_cache);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_path_leads_where_the_kernel_says_inside_a_root),
		cmocka_unit_test(a_file_that_goes_before_any_stack_needs_it_is_still_read),
		cmocka_unit_test(a_file_that_was_written_after_it_was_mapped_lends_no_names),
		cmocka_unit_test(a_likely_match_is_not_shared_with_other_mappings),
		cmocka_unit_test(unmapped_vmas_do_not_pile_up_and_live_ones_stay),
		cmocka_unit_test(a_process_that_has_gone_keeps_its_vmas_up_to_a_limit),
		cmocka_unit_test(maps_do_not_show_a_stack_what_was_mapped_after_it),
		cmocka_unit_test(a_table_that_is_too_large_is_counted),
	};
	char directory[] = "/tmp/schedscope-test-XXXXXX";

	if (!mkdtemp(directory) || chdir(directory) < 0)
		return 1;

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return failures;
}
