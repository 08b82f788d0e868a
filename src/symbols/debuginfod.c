#include "symbols/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/dynamic_library.h"

/* Unwinding waits this long for servers in a whole capture, which lets cached files name their first stacks.
 */
#define ALL_WAITING (500 * NS_PER_MS)
#define LONGEST_WAIT (250 * NS_PER_MS)
#define SHORTEST_WAIT NS_PER_MS

enum {
	MOST_OUTSTANDING = 4
};

struct functions {
	DYNAMIC_MEMBER(debuginfod_begin)
	DYNAMIC_MEMBER(debuginfod_find_debuginfo)
	DYNAMIC_MEMBER(debuginfod_end)
};

static const struct dynamic_function function_rows[] = {
	DYNAMIC_FUNCTION(struct functions, debuginfod_begin)
		DYNAMIC_FUNCTION(struct functions, debuginfod_find_debuginfo)
			DYNAMIC_FUNCTION(struct functions, debuginfod_end)
};

static const struct dynamic_library library = { "libdebuginfod.so.1", "libdebuginfod1", "DEBUGINFOD_URLS",
						function_rows, ARRAY_SIZE(function_rows) };

struct request {
	struct timed_call call;
	struct build_id id;
	size_t room;
	struct functions functions;
	debuginfod_client *connection;
	struct debuginfod_answer answer;
};

static int fetch(void *context, const char *build_id)
{
	struct request *request = context;
	int fd = request->functions.debuginfod_find_debuginfo(request->connection,
							      (const unsigned char *)build_id, 0, NULL);

	request->answer.failed |= fd < 0 && fd != -ENOENT;
	return MAX(fd, -1);
}

static void run(struct timed_call *call)
{
	struct request *request = (struct request *)call;

	setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), 0));
	if (dynamic_library_load(&library, &request->functions, NULL) < 0 ||
	    !(request->connection = request->functions.debuginfod_begin())) {
		request->answer.failed = true;
		return;
	}

	SCOPED(close) int fd = fetch(request, request->id.text);
	struct debug_search search = { { -1, -1 }, "", request->room, fetch, request };

	request->answer.image = fd < 0 ? NULL : elf_image_load(fd, &search);
	if (request->answer.image && strcmp(request->answer.image->build_id.text, request->id.text) != 0)
		elf_image_free(MOVE(request->answer.image));
	request->functions.debuginfod_end(request->connection);
}

static void discard(struct timed_call *call)
{
	elf_image_free(((struct request *)call)->answer.image);
	free(call);
}

static bool take(struct timed_call *call, struct debuginfod_answer *answer)
{
	*answer = ((struct request *)call)->answer;
	free(call);
	return true;
}

bool debuginfod_is_configured(void)
{
	const char *urls = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " ")];
}

bool debuginfod_can_ask(const struct debuginfod *client)
{
	size_t outstanding = 0;

	for (const struct timed_call *call = client->calls.abandoned; call; call = call->next)
		outstanding++;
	return outstanding < MOST_OUTSTANDING;
}

bool debuginfod_ask(struct debuginfod *client, uint64_t image_key, struct build_id id, size_t room,
		    struct debuginfod_answer *answer)
{
	struct request *request = calloc(1, sizeof(*request));
	uint64_t began = clock_ns(CLOCK_MONOTONIC), left = ALL_WAITING - MIN(client->waited_ns, ALL_WAITING);

	if (!request)
		return false;
	request->call.run = run;
	request->call.discard = discard;
	request->id = id;
	request->room = room;
	request->answer.image_key = image_key;

	bool has_come =
		timed_calls_run(&client->calls, &request->call, MAX(MIN(left, LONGEST_WAIT), SHORTEST_WAIT));

	client->waited_ns += clock_ns(CLOCK_MONOTONIC) - began;
	return has_come && take(&request->call, answer);
}

bool debuginfod_take_late(struct debuginfod *client, struct debuginfod_answer *answer)
{
	struct timed_call *call = timed_calls_take_late(&client->calls);

	return call && take(call, answer);
}

void debuginfod_release(struct debuginfod *client)
{
	timed_calls_release(&client->calls);
}
