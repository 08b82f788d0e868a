/* Uses the capture library as another program would: two captures at once, and the mistakes it refuses. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include <schedscope/capture.h>

#include "workload.h"

static void check_options_sizes(void)
{
	struct {
		struct schedscope_capture_options known;
		uint64_t from_a_later_version;
	} options = { .from_a_later_version = 1 };
	struct schedscope_capture *capture = NULL;
	struct schedscope_error error;

	CHECK(schedscope_capture_open(&options.known, &capture, &error) == -EINVAL &&
	      strstr(error.message, "sizeof"));
	options.known.size = sizeof(options);
	CHECK(schedscope_capture_open(&options.known, &capture, &error) == -E2BIG && error.code == -E2BIG &&
	      !capture);
	options.from_a_later_version = 0;
	CHECK(schedscope_capture_open(&options.known, &capture, NULL) == 0);
	CHECK(schedscope_capture_poll(capture, 0, NULL) == -EINVAL);
	CHECK(schedscope_capture_start(capture, -1, NULL) == -EBADF);
	schedscope_capture_close(capture);
}

int main(int argc, char **argv)
{
	struct schedscope_capture_options options = { .size = sizeof(options),
						      .flags = SCHEDSCOPE_CAPTURE_NO_OBJECTS,
						      .duration_ns = 300 * NS_PER_MS };
	struct schedscope_capture *captures[2];

	CHECK(argc == 3);
	check_options_sizes();
	for (int i = 0; i < 2; i++) {
		CHECK(schedscope_capture_open(&options, &captures[i], NULL) == 0);
		CHECK(schedscope_capture_start(captures[i], creat(argv[1 + i], 0600), NULL) == 0);
	}
	for (int i = 0; i < 2; i++) {
		struct schedscope_capture_stats stats = { .size = sizeof(stats) };
		struct schedscope_capture_stats older = { .size = 16, .events = 12345 };
		int rc;

		while ((rc = schedscope_capture_poll(captures[i], -1, NULL)) == 0)
			continue;
		CHECK(rc == 1 && schedscope_capture_stop(captures[i], NULL) == 0);
		CHECK(schedscope_capture_get_stats(captures[i], &stats) == 0);
		CHECK(schedscope_capture_get_stats(captures[i], &older) == 0);
		CHECK(older.duration_ns == stats.duration_ns && older.events == 12345);
		printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", stats.duration_ns, stats.switches,
		       stats.bytes_written);
		schedscope_capture_close(captures[i]);
	}
	return 0;
}
