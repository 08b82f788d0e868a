#include "capture/app_finder.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "apps/address.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/map.h"
#include "base/text.h"
#include "base/thread.h"

/* Scans find the programs that cannot reach our socket, and those that match the task filter later. */
#define SCAN_PERIOD (2 * NS_PER_S)
/* The thread pauses after a call that came to nothing, so that such calls cannot keep it busy. */
#define CALL_PAUSE (200 * NS_PER_US)
/* Signals can be this far apart, since after one the drains come at least this often for a while. */
#define SIGNAL_PAUSE (10 * NS_PER_MS)
#define STOP_TIMEOUT (2 * NS_PER_S)

enum {
	APP_LIMIT = 16384, /* Each program takes one of the 65,530 mappings that a process usually gets. */
	FEWEST_RESERVED = 128,
	CALLS_PER_ROUND = 64
};

struct app_finder {
	pthread_t thread;
	struct app_janitor janitor;
	int socket_fd;
	int request_fd;
	int news_fd;
	uint32_t called; /* The SHM_CALLED() bit of our socket, or 0. */
	bool asks_first;
	struct memfd_traits memfds;
	uint64_t clock_offset;

	_Atomic bool is_stopping;
	/* The thread and its starter both own the finder. The second to let go frees it. */
	_Atomic bool has_one_owner;
	_Atomic bool has_scanned;
	_Atomic bool is_answering;
	_Atomic uint64_t settled_until;
	_Atomic uint64_t surplus;
	_Atomic uint64_t unattached;
	struct app *_Atomic news;
	struct app *_Atomic requests;
	struct app *leftovers;

	/* The rest belongs to the thread. The maps' keys come from key_of(). */
	struct map known;
	struct map refused[2]; /* These hold the refusals of this scan period and of the one before. */
	size_t open_count;
};

/* An advert is a lock by which a program shows its memory in /proc/locks. */
struct advert {
	int32_t pid;
	uint64_t inode;
	long descriptor; /* -1 for the lock that lasts as long as the mapping. */
};

static uint64_t key_of(int32_t pid, uint64_t inode)
{
	return (uint64_t)(uint32_t)pid << 32 | (uint32_t)inode;
}

/* Each program takes two descriptors, and at least a quarter of ours are left for the rest of the capture. */
static size_t app_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return APP_LIMIT;

	rlim_t reserved = MIN(MAX(limit.rlim_cur / 4, FEWEST_RESERVED), limit.rlim_cur);

	return MIN((limit.rlim_cur - reserved) / 2, APP_LIMIT);
}

/* Every scan tries again, but a program is counted once. */
static void count_refusal(struct app_finder *finder, const struct app *app, int rc)
{
	uint64_t key = key_of(app->reader.pid, app->inode);

	/* A caller whose memory is not known yet is left to the next scan. */
	if (rc == -ESRCH || !app->inode)
		return;
	if (!map_get(&finder->refused[0], key) && !map_get(&finder->refused[1], key))
		atomic_fetch_add(rc == -EMFILE || rc == -ENFILE ? &finder->surplus : &finder->unattached, 1);
	map_put(&finder->refused[0], key, finder);
}

static void forget(struct app_finder *finder, const struct app *app)
{
	uint64_t key = key_of(app->reader.pid, app->inode);

	if (map_get(&finder->known, key) == app)
		map_remove(&finder->known, key);
}

static void discard(struct app_finder *finder, struct app *app)
{
	forget(finder, app);
	app_decline(app, finder->memfds);
	app_free(app);
}

/*
 * A scan and a call can both find a program. Only the call outlives it, so both are kept until one has opened
 * the memory. That one has answered for both.
 */
static bool claim_memory(struct app_finder *finder, struct app *app)
{
	uint64_t key = key_of(app->reader.pid, app->inode);
	const struct app *other = map_get(&finder->known, key);

	if (!other || other->stage != APP_OPEN)
		return !app->inode || map_put(&finder->known, key, app);
	app->called = 0;
	return false;
}

static bool attach(struct app_finder *finder, struct app *app)
{
	/* After an exec, opening finds other memory than the advert named. */
	forget(finder, app);

	int rc = finder->open_count < app_limit() ? app_open(app, finder->memfds) : -EMFILE;

	if (rc < 0)
		count_refusal(finder, app, rc);
	else if (claim_memory(finder, app))
		finder->open_count++;
	else
		rc = -EEXIST;
	app->stage = rc < 0 ? APP_FAILED : APP_OPEN;
	return rc == 0;
}

/* Passes the program to the draining thread. Returns false if it was discarded instead. */
static bool hand_over(struct app_finder *finder, struct app *app)
{
	if (!claim_memory(finder, app) || (!finder->asks_first && !attach(finder, app))) {
		discard(finder, app);
		return false;
	}
	app->next = finder->news;
	while (!atomic_compare_exchange_weak(&finder->news, &app->next, app))
		continue;
	return true;
}

/* The caller's own address names its descriptor, so there is nothing to wait for. */
static bool answer_call(struct app_finder *finder, int fd, const struct sockaddr_un *caller)
{
	struct app *app = app_new(0, &finder->janitor);

	if (!app) {
		close(fd);
		return false;
	}
	app->call = fd;
	app->has_called = true;
	app->called = finder->called;
	app->since = finder->settled_until;
	if (!text_starts_with(caller->sun_path + 1, SHM_PROGRAM_NAME) ||
	    !credentials_of_peer(&app->credentials, fd, &app->reader.pid) || app->reader.pid <= 0) {
		discard(finder, app);
		return false;
	}
	app->descriptor = strtol(caller->sun_path + 1 + strlen(SHM_PROGRAM_NAME), NULL, 10) & INT32_MAX;
	app_receive(app);
	return hand_over(finder, app);
}

static void answer_calls(struct app_finder *finder, int most)
{
	for (int calls = 0; calls < most && !finder->is_stopping; calls++) {
		struct sockaddr_un caller = { 0 };
		uint64_t now = clock_kernel_ns(finder->clock_offset);
		int fd = accept4(finder->socket_fd, (void *)&caller, &(socklen_t){ sizeof(caller) - 1 },
				 SOCK_CLOEXEC);

		if (fd < 0 && (errno == EAGAIN || finder->socket_fd < 0)) {
			finder->settled_until = now;
			return;
		}
		if (fd < 0 || !answer_call(finder, fd, &caller))
			clock_sleep(CALL_PAUSE);
	}
}

/* A line is "1: POSIX ADVISORY READ PID MAJOR:MINOR:INODE START END". The kernel fills in the pid. */
static bool parse_advert(const struct app_finder *finder, char *line, struct advert *advert)
{
	char *words[7], *rest = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = strtok_r(i ? NULL : line, " ", &rest);
	if (!words[6])
		return false;

	unsigned major = (unsigned)strtoul(words[5], &rest, 16);
	unsigned minor = (unsigned)strtoul(rest + (*rest == ':'), &rest, 16);
	uint64_t descriptor = strtoull(words[6], NULL, 10) - SHM_ADVERT_OFFSET;
	bool is_lasting = strcmp(words[1], "FLOCK") == 0 && strcmp(words[3], "READ") == 0;

	*advert = (struct advert){ (int32_t)strtol(words[4], NULL, 10),
				   strtoull(rest + (*rest == ':'), NULL, 10),
				   is_lasting ? -1 : (long)descriptor };
	return advert->pid > 0 && makedev(major, minor) == finder->memfds.device &&
	       (is_lasting || (strcmp(words[1], "POSIX") == 0 && descriptor <= INT32_MAX));
}

static void follow_advert(struct app_finder *finder, const struct advert *advert)
{
	struct app *app = map_get(&finder->known, key_of(advert->pid, advert->inode))
				  ? NULL
				  : app_new(advert->pid, &finder->janitor);

	if (!app)
		return;
	app->inode = advert->inode;
	app->descriptor = advert->descriptor;
	app->called = finder->called;
	app->since = finder->settled_until;
	hand_over(finder, app);
}

static void scan(struct app_finder *finder)
{
	SCOPED(fclose) FILE *locks = fopen("/proc/locks", "re");
	SCOPED(free) struct advert *adverts = NULL;
	size_t count = 0, capacity = 0;
	char line[256];

	map_release(&finder->refused[1], NULL);
	finder->refused[1] = finder->refused[0];
	finder->refused[0] = (struct map){ 0 };
	while (locks && fgets(line, sizeof(line), locks) && ARRAY_RESERVE(adverts, capacity, count + 1))
		count += parse_advert(finder, line, &adverts[count]);
	/* A program that has just started is better met through its call, which survives its end. */
	finder->is_answering = true;
	answer_calls(finder, SOMAXCONN);
	/* Descriptors are tried before mappings, since they are cheaper and need fewer privileges. */
	for (int by_mapping = 0; by_mapping < 2; by_mapping++)
		for (size_t i = 0; i < count && !finder->is_stopping; i++)
			if ((adverts[i].descriptor < 0) == by_mapping)
				follow_advert(finder, &adverts[i]);
	finder->is_answering = false;
}

/*
 * Opens or discards the programs that the draining thread has sent back. Returns whether it tried to open
 * any.
 */
static bool serve_requests(struct app_finder *finder)
{
	bool has_news = false;

	eventfd_read(finder->request_fd, &(eventfd_t){ 0 });
	for (struct app *app = atomic_exchange(&finder->requests, NULL), *next; app; app = next) {
		next = app->next_request;
		if (app->stage == APP_OPENING) {
			attach(finder, app);
			has_news = true;
		} else {
			finder->open_count -= app->stage == APP_OPEN;
			discard(finder, app);
		}
	}
	return has_news;
}

static void discard_all(struct app_finder *finder, struct app *list)
{
	for (struct app *app; (app = list); discard(finder, app))
		list = app->next;
}

static void finder_free(struct app_finder *finder)
{
	close_scoped(&finder->socket_fd);
	close_scoped(&finder->request_fd);
	close_scoped(&finder->news_fd);
	map_release(&finder->known, NULL);
	map_release(&finder->refused[0], NULL);
	map_release(&finder->refused[1], NULL);
	free(finder);
}

static void *run(void *argument)
{
	struct app_finder *finder = argument;
	struct pollfd fds[] = { { finder->socket_fd, POLLIN, 0 }, { finder->request_fd, POLLIN, 0 } };

	/* Without SCHED_BATCH, each call would have this thread preempt the caller. */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	for (uint64_t next_scan = 0, next_signal = 0; !finder->is_stopping;) {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);

		if (now >= next_scan) {
			scan(finder);
			finder->has_scanned = true;
			next_scan = now + SCAN_PERIOD;
		} else if (poll(fds, ARRAY_SIZE(fds), (int)((next_scan - now) / NS_PER_MS) + 1) > 0 &&
			   fds[0].revents) {
			finder->is_answering = true;
			answer_calls(finder, CALLS_PER_ROUND);
			finder->is_answering = false;
		}
		if ((serve_requests(finder) || finder->news) &&
		    (now = clock_ns(CLOCK_MONOTONIC)) >= next_signal) {
			eventfd_write(finder->news_fd, 1);
			next_signal = now + SIGNAL_PAUSE;
		}
	}
	serve_requests(finder);
	discard_all(finder, finder->leftovers);
	discard_all(finder, app_finder_take(finder));
	app_janitor_stop(&finder->janitor);
	if (atomic_exchange(&finder->has_one_owner, true))
		finder_free(finder);
	return NULL;
}

/* If other collectors have taken every socket name, only scans find programs. */
static void listen_for_calls(struct app_finder *finder)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	for (uint32_t number = 0; fd >= 0 && number < SHM_COLLECTORS; number++) {
		struct shm_address address = shm_collector_address(number);

		if (bind(fd, (void *)&address.socket, address.size) == 0 && listen(fd, SOMAXCONN) == 0) {
			finder->socket_fd = fd;
			finder->called = SHM_CALLED(number);
			return;
		}
	}
	close_scoped(&fd);
}

int app_finder_open(bool asks_first, struct app_finder **out, struct schedscope_error *err)
{
	struct app_finder *finder = calloc(1, sizeof(*finder));

	if (!finder)
		return error_no_memory(err);
	finder->asks_first = asks_first;
	finder->memfds = memfd_traits_find();
	finder->clock_offset = machine_clock_offset("boottime");
	finder->socket_fd = -1;
	listen_for_calls(finder);
	finder->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	finder->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	int rc = finder->request_fd < 0 || finder->news_fd < 0 ? errno : app_janitor_start(&finder->janitor);

	if (rc == 0 && (rc = thread_start(&finder->thread, "schedscope-app", run, finder)))
		app_janitor_stop(&finder->janitor);
	if (rc) {
		finder_free(finder);
		return error_from_errno(err, rc, "cannot start the thread that finds instrumented programs");
	}
	*out = finder;
	return 0;
}

bool app_finder_has_scanned(const struct app_finder *finder)
{
	return finder->has_scanned;
}

int app_finder_fd(const struct app_finder *finder)
{
	return finder->news_fd;
}

/* A call is in the socket's queue until after the flag is set, so the order of the two tests matters. */
uint64_t app_finder_settled_until(struct app_finder *finder)
{
	uint64_t now = clock_kernel_ns(finder->clock_offset);

	if (poll(&(struct pollfd){ finder->socket_fd, POLLIN, 0 }, 1, 0) == 0 && !finder->is_answering)
		finder->settled_until = now;
	return finder->settled_until;
}

struct app *app_finder_take(struct app_finder *finder)
{
	return atomic_exchange(&finder->news, NULL);
}

void app_finder_count_left_out(struct app_finder *finder, struct ledger *ledger)
{
	ledger_add(ledger, LEFT_OUT_APP_SURPLUS, atomic_exchange(&finder->surplus, 0));
	ledger_add(ledger, LEFT_OUT_APP_UNATTACHED, atomic_exchange(&finder->unattached, 0));
}

void app_finder_let_go(struct app_finder *finder, struct app *app)
{
	struct app *first = finder->requests;

	do
		app->next_request = first;
	while (!atomic_compare_exchange_weak(&finder->requests, &first, app));
	if (!first)
		eventfd_write(finder->request_fd, 1);
}

/* The stage tells a request to open a program from a request to discard it. */
void app_finder_admit(struct app_finder *finder, struct app *app)
{
	app->stage = APP_OPENING;
	app_finder_let_go(finder, app);
}

void app_finder_close(struct app_finder *finder, struct app *list)
{
	if (!finder)
		return;

	struct timespec due = clock_timespec(clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT);

	finder->leftovers = list;
	finder->is_stopping = true;
	eventfd_write(finder->request_fd, 1);
	if (pthread_clockjoin_np(finder->thread, NULL, CLOCK_MONOTONIC, &due) != 0)
		pthread_detach(finder->thread);
	if (atomic_exchange(&finder->has_one_owner, true))
		finder_free(finder);
}
