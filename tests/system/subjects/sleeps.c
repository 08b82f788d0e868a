/*
 * Threads that each sleep on one thing, and are named after it.
 *
 * Usage: sleeps SCENE...     A scene is the name of a thread, or "all" for those before the gap in the table.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	NAP_MS = 30,
	PAGE = 4096,
	FILE_SIZE = 16 << 20,
	MANY = 100,
	NR_FUTEX_WAIT = 455,
	ROUNDS = 200,
	SPIN_MS = 2200
};

static const char *scene_name;
static void (*sleeper_body)(void);
static atomic_int sleeper_tid;
static int near, far; /* The sleeper's descriptor, and the other end. */
static int listener;
static struct sockaddr_storage server;
static socklen_t server_size;
static _Alignas(PAGE) char buffer[1 << 20];
static _Alignas(8) uint32_t word;
static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;

static int must(long result)
{
	if (result < 0)
		err(1, "%s", scene_name);
	return (int)result;
}

static void nap(void)
{
	usleep(NAP_MS * 1000);
}

static void *run_sleeper(void *unused)
{
	prctl(PR_SET_NAME, scene_name);
	sleeper_tid = gettid();
	sleeper_body();
	return unused;
}

static bool is_asleep(int tid)
{
	char text[256] = "";

	snprintf(text, sizeof(text), "/proc/%d/stat", tid);

	int fd = open(text, O_RDONLY);
	bool is_running = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strstr(text, ") R");

	close(fd);
	return !is_running;
}

static pthread_t start(void (*body)(void))
{
	pthread_t thread;

	sleeper_body = body;
	sleeper_tid = 0;
	pthread_create(&thread, NULL, run_sleeper, NULL);
	return thread;
}

/* ---- Descriptors ---- */

static void open_pipe(void)
{
	int ends[2];

	must(pipe(ends));
	near = ends[0];
	far = ends[1];
}

static void open_pipe_backwards(void)
{
	int ends[2];

	must(pipe(ends));
	near = ends[1];
	far = ends[0];
}

static void open_socket_pair(void)
{
	int ends[2];

	must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	near = ends[0];
	far = ends[1];
}

static void open_eventfd(void)
{
	near = far = must(eventfd(0, 0));
}

static void open_signalfd(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	near = must(signalfd(-1, &signals, 0));
}

static void open_terminal(void)
{
	far = must(posix_openpt(O_RDWR | O_NOCTTY));
	must(unlockpt(far));
	near = must(open(ptsname(far), O_RDWR | O_NOCTTY));
}

/* Prints the scene's name and the server's port. */
static void bind_server(const void *address, socklen_t size, int type)
{
	listener = must(socket(((const struct sockaddr *)address)->sa_family, type, 0));
	must(bind(listener, address, size));
	server_size = sizeof(server);
	must(getsockname(listener, (void *)&server, &server_size));
	if (server.ss_family != AF_UNIX)
		printf("%s %d\n", scene_name, ntohs(((struct sockaddr_in *)&server)->sin_port));
}

static void bind_ipv4(int type)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	bind_server(&address, sizeof(address), type);
}

static int connect_client(int type)
{
	int fd = must(socket(server.ss_family, type, 0));

	must(connect(fd, (void *)&server, server_size));
	return fd;
}

static void connect_ends(bool near_serves, int backlog)
{
	must(listen(listener, backlog));

	int client = connect_client(SOCK_STREAM), accepted = must(accept(listener, NULL, NULL));

	near = near_serves ? accepted : client;
	far = near_serves ? client : accepted;
}

static void open_tcp_client(void)
{
	bind_ipv4(SOCK_STREAM);
	connect_ends(false, 0);
}

static void open_tcp_server(void)
{
	bind_ipv4(SOCK_STREAM);
	connect_ends(true, 8);
}

static void open_tcp_server_without_backlog(void)
{
	bind_ipv4(SOCK_STREAM);
	connect_ends(true, 0);
}

static void open_tcp6_client(void)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };

	bind_server(&address, sizeof(address), SOCK_STREAM);
	connect_ends(false, 8);
}

static void open_listener(void)
{
	bind_ipv4(SOCK_STREAM);
	must(listen(listener, 0));
}

static void open_full_listener(void)
{
	open_listener();
	connect_client(SOCK_STREAM);
}

static void open_udp_server(void)
{
	bind_ipv4(SOCK_DGRAM);
	near = listener;
	far = connect_client(SOCK_DGRAM);
}

static void bind_unix(void)
{
	struct sockaddr_un address = { AF_UNIX, "sleeps.socket" };

	unlink(address.sun_path);
	bind_server(&address, sizeof(address), SOCK_STREAM);
}

static void open_unix_client(void)
{
	bind_unix();
	connect_ends(false, 8);
}

static void open_unix_server(void)
{
	bind_unix();
	connect_ends(true, 8);
}

static void read_near(void)
{
	must(read(near, buffer, 8));
}

static void write_far(void)
{
	must(write(far, "1234567\n", 8));
}

static void read_often(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		read_near();
		must(write(near, buffer, 8));
	}
}

static void write_often(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		write_far();
		must(read(far, buffer, 8));
	}
}

static void fill_near(void)
{
	while (write(near, buffer, sizeof(buffer)) > 0)
		continue;
}

static void close_far(void)
{
	close(far);
}

static void accept_one(void)
{
	must(accept(listener, NULL, NULL));
}

static void connect_one(void)
{
	connect_client(SOCK_STREAM);
}

static void send_signal(void)
{
	must(syscall(SYS_tgkill, getpid(), sleeper_tid, SIGUSR1));
}

/* ---- Polls. Each has idle descriptors on both sides of the one that comes. ---- */

static void poll_among(int count, int timeout_ms)
{
	struct pollfd fds[MANY];

	for (int i = 0; i < count; i++)
		fds[i] = (struct pollfd){ .fd = i == count * 2 / 3 ? near : must(eventfd(0, 0)),
					  .events = POLLIN };
	must(poll(fds, (nfds_t)count, timeout_ms));
	for (int i = 0; i < count; i++)
		close(fds[i].fd);
}

static void poll_few(void)
{
	poll_among(4, -1);
}

static void poll_many(void)
{
	poll_among(MANY, -1);
}

static void poll_few_in_vain(void)
{
	poll_among(4, NAP_MS);
}

static void poll_one_in_vain(void)
{
	poll_among(1, NAP_MS);
}

static void poll_nothing(void)
{
	poll(NULL, 0, NAP_MS);
}

static void select_few(void)
{
	int idle = must(eventfd(0, 0));
	fd_set set;

	FD_ZERO(&set);
	FD_SET(idle, &set);
	FD_SET(near, &set);
	must(select(FD_SETSIZE, &set, NULL, NULL, NULL));
}

/* The first wait ends by its timeout. */
static void epoll_twice(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int set = must(epoll_create1(0));

	must(epoll_ctl(set, EPOLL_CTL_ADD, must(eventfd(0, 0)), &event));
	must(epoll_ctl(set, EPOLL_CTL_ADD, near, &event));
	if (!must(epoll_wait(set, &event, 1, NAP_MS / 3)))
		must(epoll_wait(set, &event, 1, -1));
}

/* ---- Futexes ---- */

static void hold_mutex_of(int protocol, int robustness)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setrobust(&attributes, robustness);
	pthread_mutex_init(&mutex, &attributes);
	pthread_mutex_lock(&mutex);
}

static void hold_mutex(void)
{
	hold_mutex_of(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
	printf("%s %lu\n", scene_name, (unsigned long)&mutex);
}

static void hold_pi_mutex(void)
{
	hold_mutex_of(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
}

static void hold_robust_mutex(void)
{
	hold_mutex_of(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
}

static void release_mutex(void)
{
	pthread_mutex_unlock(&mutex);
}

static void pass_mutex(void)
{
	pthread_mutex_lock(&mutex);
	release_mutex();
}

static void hold_for_writing(void)
{
	pthread_rwlock_wrlock(&rwlock);
}

static void hold_for_reading(void)
{
	pthread_rwlock_rdlock(&rwlock);
}

static void release_rwlock(void)
{
	pthread_rwlock_unlock(&rwlock);
}

static void pass_as_reader(void)
{
	hold_for_reading();
	release_rwlock();
}

static void pass_as_writer(void)
{
	hold_for_writing();
	release_rwlock();
}

static void await_condition(void)
{
	pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&own);
	pthread_cond_wait(&condition, &own);
	pthread_mutex_unlock(&own);
}

static void signal_condition(void)
{
	pthread_cond_signal(&condition);
}

static void init_semaphore(void)
{
	sem_init(&semaphore, 0, 0);
}

static void await_semaphore(void)
{
	sem_wait(&semaphore);
}

static void post_semaphore(void)
{
	sem_post(&semaphore);
}

static void init_barrier(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
}

/* The second round waits on the value 2, as a mutex does. */
static void meet_twice(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

static void meet_twice_slowly(void)
{
	pthread_barrier_wait(&barrier);
	nap();
	pthread_barrier_wait(&barrier);
}

static void park_like_go(void)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, word = 0, NULL);
}

static void park_like_rust(void)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, word = UINT32_MAX, NULL, NULL,
		FUTEX_BITSET_MATCH_ANY);
}

/* Rust's condition variable waits like this after two signals. */
static void await_count(void)
{
	syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, word = 2, NULL, NULL, FUTEX_BITSET_MATCH_ANY);
}

static void await_by_futex_wait(void)
{
	syscall(NR_FUTEX_WAIT, &word, word = 2, FUTEX_BITSET_MATCH_ANY, FUTEX_32 | FUTEX_PRIVATE_FLAG, NULL,
		0);
}

static void await_by_futex_waitv(void)
{
	struct futex_waitv waiter = { word = 2, (uintptr_t)&word, FUTEX_32 | FUTEX_PRIVATE_FLAG, 0 };

	syscall(SYS_futex_waitv, &waiter, 1, 0, NULL, 0);
}

static void clear_word(void)
{
	word = 0;
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

static void count_up(void)
{
	word++;
	syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

static void *run_nap(void *unused)
{
	prctl(PR_SET_NAME, "other");
	nap();
	return unused;
}

static void join_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_nap, NULL);
	pthread_join(thread, NULL);
}

/* ---- Processes and files ---- */

static void await_child(void)
{
	if (!must(fork()))
		_exit(run_nap(NULL) != NULL);
	wait(NULL);
}

static int nap_in_child(void *unused)
{
	return run_nap(unused) != NULL;
}

static void await_vfork(void)
{
	waitpid(must(clone(nap_in_child, buffer + sizeof(buffer), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL)),
		NULL, 0);
}

static void await_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigwaitinfo(&signals, NULL);
}

static void stop_child(void)
{
	int child = must(fork());

	if (!child) {
		prctl(PR_SET_NAME, scene_name);
		_exit(raise(SIGSTOP));
	}
	waitpid(child, NULL, WUNTRACED);
	nap();
	kill(child, SIGCONT);
	waitpid(child, NULL, 0);
}

static void hold_file_lock(void)
{
	near = must(open("sleeps.lock", O_RDWR | O_CREAT, 0600));
	far = must(open("sleeps.lock", O_RDWR));
	must(flock(far, LOCK_EX));
}

static void take_file_lock(void)
{
	must(flock(near, LOCK_EX));
}

/* The file is on the disk, and not in memory. */
static void open_cold_file(void)
{
	far = must(open("sleeps.data", O_RDWR | O_CREAT, 0600));
	for (int done = 0; done < FILE_SIZE;)
		done += must(write(far, buffer, sizeof(buffer)));
	must(fsync(far));
	posix_fadvise(far, 0, 0, POSIX_FADV_DONTNEED);
	near = must(open("sleeps.data", O_RDONLY | O_DIRECT));
}

static void read_file(void)
{
	while (must(read(near, buffer, sizeof(buffer))))
		continue;
}

static void touch_mapping(void)
{
	volatile char *bytes = mmap(NULL, FILE_SIZE, PROT_READ, MAP_SHARED, far, 0);

	madvise((void *)bytes, FILE_SIZE, MADV_RANDOM);
	for (int offset = 0; offset < FILE_SIZE; offset += FILE_SIZE / 64)
		(void)bytes[offset];
	munmap((void *)bytes, FILE_SIZE);
}

static void read_by_aio(void)
{
	struct iocb request = { .aio_fildes = (uint32_t)near,
				.aio_buf = (uintptr_t)buffer,
				.aio_nbytes = sizeof(buffer) };
	aio_context_t context = 0;
	struct io_event event;

	must(syscall(SYS_io_setup, 1, &context));
	for (; request.aio_offset < FILE_SIZE; request.aio_offset += (int64_t)sizeof(buffer)) {
		must(syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request }));
		must(syscall(SYS_io_getevents, context, 1, 1, &event, NULL));
	}
}

/* The ring has one entry, so that every index is 0. */
static void read_by_io_uring(void)
{
	struct io_uring_params params = { 0 };
	int ring = must(syscall(SYS_io_uring_setup, 1, &params));
	char *queues = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);

	for (uint64_t offset = 0; offset < FILE_SIZE; offset += sizeof(buffer)) {
		*request = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
						  .fd = near,
						  .off = offset,
						  .addr = (uintptr_t)buffer,
						  .len = sizeof(buffer) };
		++*(atomic_uint *)(queues + params.sq_off.tail);
		must(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0));
		++*(atomic_uint *)(queues + params.cq_off.head);
	}
}

/* Two writers of one file take turns at its inode's lock. */
static void write_file(void)
{
	int fd = must(open("sleeps.data", O_WRONLY | O_CREAT | O_APPEND | O_DIRECT, 0600));

	for (int done = 0; done < FILE_SIZE;)
		done += must(write(fd, buffer, sizeof(buffer)));
}

static void *run_writer(void *unused)
{
	write_file();
	return unused;
}

static void write_beside_another(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_writer, NULL);
	write_file();
	pthread_join(thread, NULL);
}

/* ---- Limits ---- */

static void spin(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		clock_gettime(CLOCK_MONOTONIC, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < SPIN_MS);
}

/* It gets 10 ms in every 50. */
static void spin_on_a_budget(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags, priorities, runtime, deadline, period;
	} attributes = { sizeof(attributes), SCHED_DEADLINE, 0, 0, 10000000, 50000000, 50000000 };

	must(syscall(SYS_sched_setattr, 0, &attributes, 0));
	spin();
}

static void spin_in_real_time(void)
{
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	spin();
}

static void touch_memory_twice(void)
{
	volatile char *bytes = malloc(FILE_SIZE);

	for (int offset = 0; offset < 2 * FILE_SIZE; offset += PAGE)
		bytes[offset % FILE_SIZE] = 1;
}

static void sleep_for_long(void)
{
	sleep(60);
}

static const struct scene {
	const char *name;
	void (*prepare)(void);
	void (*sleep)(void);
	void (*wake)(void);
} scenes[] = {
	{ "timer", NULL, nap, NULL },
	{ "pipe", open_pipe, read_near, write_far },
	{ "pipe-full", open_pipe_backwards, fill_near, close_far },
	{ "eventfd", open_eventfd, read_near, write_far },
	{ "socket-pair", open_socket_pair, read_near, write_far },
	{ "tcp-client", open_tcp_client, read_near, write_far },
	{ "tcp-server", open_tcp_server, read_near, write_far },
	{ "tcp-server-0", open_tcp_server_without_backlog, read_near, write_far },
	{ "tcp-full", open_tcp_client, fill_near, close_far },
	{ "tcp-often", open_tcp_server, read_often, write_often },
	{ "tcp6-client", open_tcp6_client, read_near, write_far },
	{ "accept", open_listener, accept_one, connect_one },
	{ "queue-full", open_full_listener, connect_one, accept_one },
	{ "udp-server", open_udp_server, read_near, write_far },
	{ "unix-client", open_unix_client, read_near, write_far },
	{ "unix-server", open_unix_server, read_near, write_far },
	{ "poll", open_tcp_client, poll_few, write_far },
	{ "poll-many", open_tcp_server, poll_many, write_far },
	{ "poll-timeout", open_pipe, poll_few_in_vain, NULL },
	{ "poll-one", open_tcp_client, poll_one_in_vain, NULL },
	{ "poll-nothing", NULL, poll_nothing, NULL },
	{ "select", open_pipe, select_few, write_far },
	{ "epoll", open_tcp_server, epoll_twice, write_far },
	{ "epoll-signal", open_signalfd, epoll_twice, send_signal },
	{ "mutex", hold_mutex, pass_mutex, release_mutex },
	{ "mutex-pi", hold_pi_mutex, pass_mutex, release_mutex },
	{ "mutex-robust", hold_robust_mutex, pass_mutex, release_mutex },
	{ "reader", hold_for_writing, pass_as_reader, release_rwlock },
	{ "writer", hold_for_reading, pass_as_writer, release_rwlock },
	{ "condition", NULL, await_condition, signal_condition },
	{ "semaphore", init_semaphore, await_semaphore, post_semaphore },
	{ "barrier", init_barrier, meet_twice, meet_twice_slowly },
	{ "park-go", NULL, park_like_go, count_up },
	{ "park-rust", NULL, park_like_rust, count_up },
	{ "count", NULL, await_count, count_up },
	{ "join", NULL, join_thread, NULL },
	{ "child", NULL, await_child, NULL },
	{ "vfork", NULL, await_vfork, NULL },
	{ "signal", open_signalfd, await_signal, send_signal },
	{ "stopped", stop_child, NULL, NULL },
	{ "file-lock", hold_file_lock, take_file_lock, close_far },
	{ 0 },
	{ "terminal", open_terminal, read_near, write_far },
	{ "futex-wait", NULL, await_by_futex_wait, clear_word },
	{ "futex-waitv", NULL, await_by_futex_waitv, clear_word },
	{ "hang", open_tcp_client, read_near, sleep_for_long },
	{ "file", open_cold_file, read_file, NULL },
	{ "fault", open_cold_file, touch_mapping, NULL },
	{ "aio", open_cold_file, read_by_aio, NULL },
	{ "io-uring", open_cold_file, read_by_io_uring, NULL },
	{ "deadline", NULL, spin_on_a_budget, NULL },
	{ "realtime", NULL, spin_in_real_time, NULL },
	{ "memory", NULL, touch_memory_twice, NULL },
	{ "kernel-lock", NULL, write_beside_another, NULL },
};

static void play(const struct scene *scene)
{
	scene_name = scene->name;
	if (scene->prepare)
		scene->prepare();
	if (!scene->sleep)
		return;

	pthread_t thread = start(scene->sleep);

	if (scene->wake) {
		while (!sleeper_tid || !is_asleep(sleeper_tid))
			usleep(1000);
		nap();
		fflush(stdout);
		scene->wake();
	}
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	for (int i = 1; i < argc; i++) {
		bool plays_all = strcmp(argv[i], "all") == 0;

		for (const struct scene *scene = scenes; scene < scenes + sizeof(scenes) / sizeof(*scenes);
		     scene++) {
			plays_all &= scene->name != NULL;
			if (plays_all || (scene->name && strcmp(argv[i], scene->name) == 0))
				play(scene);
		}
	}
	return 0;
}
