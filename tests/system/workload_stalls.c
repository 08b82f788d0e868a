/* Stalls with a known culprit. */
#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/socket.h>

#include "workload.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t locked, requested;

/* That many bursts on CPU 1, each of four short processes. */
static void batch(long bursts)
{
	pid_t children[4];

	set_name("batch-job");
	pin(1);
	while (bursts--) {
		clock_sleep(200 * NS_PER_MS);
		for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
			if ((children[i] = fork()) == 0) {
				spin(30 * NS_PER_MS);
				_exit(0);
			}
		}
		for (size_t i = 0; i < ARRAY_SIZE(children); i++)
			await_child(children[i]);
	}
}

/* Wakes on CPU 1 every millisecond or so, that many times. */
static void ticker(long ticks)
{
	pin(1);
	set_name("ticker");
	print_thread("ticker");
	while (ticks--)
		clock_sleep(NS_PER_MS);
}

static void *request(void *unused)
{
	set_name("request");
	pin(1);
	set_fifo(20);
	sem_wait(&locked);
	sem_post(&requested);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	print_thread("request");
	return NULL;
}

static void *compressor(void *unused)
{
	set_name("compressor");
	pin(1);
	set_fifo(10);
	sem_wait(&requested);
	spin(40 * NS_PER_MS);
	print_thread("compressor");
	return NULL;
}

/* `request` needs a lock that `flusher` holds, while `compressor` keeps `flusher` from the CPU. */
static void inversion(long unused)
{
	CHECK(sem_init(&locked, 0, 0) == 0 && sem_init(&requested, 0, 0) == 0);

	pthread_t threads[] = { start_thread(request, NULL), start_thread(compressor, NULL) };

	set_name("flusher");
	pin(1);
	clock_sleep(50 * NS_PER_MS);
	pthread_mutex_lock(&mutex);
	sem_post(&locked);
	spin(2 * NS_PER_MS);
	pthread_mutex_unlock(&mutex);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	print_thread("flusher");
}

static void *queue_up(void *unused)
{
	set_name("queuer");
	pthread_mutex_lock(&mutex);
	clock_sleep(5 * NS_PER_MS);
	pthread_mutex_unlock(&mutex);
	print_thread("queuer");
	return NULL;
}

static void convoy(long unused)
{
	pthread_t threads[5];

	pthread_mutex_lock(&mutex);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(queue_up, NULL);
	clock_sleep(50 * NS_PER_MS);
	pthread_mutex_unlock(&mutex);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	print_thread("holder");
}

static void become_sender(int fd)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);

	CHECK(bind(fd, (void *)&address, size) == 0 && getsockname(fd, (void *)&address, &size) == 0 &&
	      connect(fd, (void *)&address, size) == 0);
	set_name("sender");
	pin(1);
	print_thread("sender");
}

static void send_to_self(int fd, long ms, uint64_t pause_ns)
{
	become_sender(fd);
	for (uint64_t now, end = clock_ns(CLOCK_MONOTONIC) + (uint64_t)ms * NS_PER_MS;
	     (now = clock_ns(CLOCK_MONOTONIC)) < end;) {
		while (clock_ns(CLOCK_MONOTONIC) < now + pause_ns)
			continue;
		CHECK(send(fd, "x", 1, 0) == 1);
	}
}

/*
 * Keeps CPU 1 in the network softirq for that many milliseconds: every packet sent to our own loopback
 * socket runs a long filter, which drops it.
 */
static void softirq_storm(long ms)
{
	static struct sock_filter program[400];
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	for (size_t i = 0; i < ARRAY_SIZE(program); i++)
		program[i] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
							  (uint32_t)(SKF_AD_OFF + SKF_AD_PAY_OFFSET));
	program[ARRAY_SIZE(program) - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
	CHECK(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER,
			 &(struct sock_fprog){ ARRAY_SIZE(program), program },
			 sizeof(struct sock_fprog)) == 0);
	send_to_self(fd, ms, 0);
}

/* Spins for 10 us between packets, so its softirqs come close together and are a small part of its time. */
static void spin_and_send(long ms)
{
	send_to_self(socket(AF_INET, SOCK_DGRAM, 0), ms, 10 * NS_PER_US);
}

/* Sends enough packets to make the recorder's handlers of them rest, and keeps nobody waiting. */
static void chatter(long ms)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	become_sender(fd);
	for (; ms > 0; ms--) {
		for (int i = 0; i < 20; i++)
			CHECK(send(fd, "x", 1, 0) == 1);
		clock_sleep(NS_PER_MS);
	}
}

const struct workload stall_workloads[] = {
	{ "batch", batch },
	{ "ticker", ticker },
	{ "inversion", inversion },
	{ "convoy", convoy },
	{ "softirq-storm", softirq_storm },
	{ "spin-and-send", spin_and_send },
	{ "chatter", chatter },
	{ NULL, NULL },
};
