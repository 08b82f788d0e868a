/* A capture that outlives many cgroups keeps only those in use. */
#include "capture/task_decoder.h"
#include "unit.h"

struct fixture {
	struct model model;
	struct sorter sorter;
	struct task_decoder decoder;
};

static void describe_cgroup(struct fixture *fixture, uint64_t id, unsigned name)
{
	struct cgroup_record record = { .header.kind = TASK_RECORD_CGROUP, .id = id, .reaches_root = true };

	record.size = (uint32_t)snprintf(record.names, sizeof(record.names), "job-%u", name) + 1;
	task_decoder_take(&fixture->decoder, &record, sizeof(record));
}

static const char *join(struct fixture *fixture, int32_t tid, uint64_t cgroup)
{
	struct task_record record = {
		.header = { .kind = TASK_RECORD_DESCRIBE, .time = 1, .tid = tid, .pid = tid },
		.cgroup = cgroup
	};

	task_decoder_take(&fixture->decoder, &record, sizeof(record));
	sorter_drain(&fixture->sorter, 1, model_consume, &fixture->model);

	const struct task *task = model_find_task(&fixture->model, tid);

	REQUIRE(task);
	return string_pool_get(&fixture->model.strings, task->traits.cgroup);
}

TEST(paths_of_dead_cgroups_are_dropped_and_their_ids_used_again)
{
	struct fixture fixture = { .decoder = { &fixture.sorter, &fixture.model, .cpus = 1 } };
	uint64_t id = 2;

	describe_cgroup(&fixture, 1, 0);
	assert_string_equal(join(&fixture, 100, 1), "/job-0");
	for (unsigned round = 0; round < 20; round++) {
		/* Half of them take the path of the first again. */
		for (unsigned i = 0; i < 3000; i++, id++)
			describe_cgroup(&fixture, id, i % 2 ? (unsigned)id : 0);
		assert_true(task_decoder_forget_cgroups(&fixture.decoder));
		describe_cgroup(&fixture, id, 7777777);
		assert_false(task_decoder_forget_cgroups(&fixture.decoder));
		assert_string_equal(join(&fixture, 200, id++), "/job-7777777");
		assert_string_equal(join(&fixture, 100, 0), "/job-0");
		assert_in_range(fixture.decoder.cgroups.count, 2, 3);
		assert_in_range(fixture.model.strings.count, 1500, 1510);
	}
	task_decoder_release(&fixture.decoder);
	sorter_release(&fixture.sorter);
	model_release(&fixture.model);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		paths_of_dead_cgroups_are_dropped_and_their_ids_used_again) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
