/* Calls that end in every way, for probes. `probed SCENE COUNT` prints a sum that no probe may change. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* A compiler cannot change the arguments of a weak function. */
#define PROBED __attribute__((weak, noinline))

enum {
	NAP_US = 2000,
	LONG_NAP_US = 50000
};

static long sum;
static jmp_buf escape;
static ucontext_t scheduler, fibers[2];

PROBED int greet(int number, const char *text, unsigned long large)
{
	sum += number + (long)strlen(text) + (long)(large & 1);
	return -number;
}

PROBED long recurse(long depth) // NOLINT(misc-no-recursion)
{
	long inner = depth ? recurse(depth - 1) : 0;

	sum += inner;
	return inner + 1;
}

PROBED int nap(void)
{
	usleep(NAP_US);
	return 7;
}

PROBED int tail_to_nap(void)
{
	sum++;
	return nap();
}

PROBED int tail_to_libc(void)
{
	sum++;
	return usleep(NAP_US);
}

PROBED int tail_through_pointer(int (*next)(void))
{
	sum++;
	return next();
}

PROBED int choose(int which)
{
	switch (which) {
	case 0:
		return (int)(sum += 3);
	case 1:
		return (int)(sum ^= 5);
	case 2:
		return (int)(sum -= 7);
	case 3:
		return (int)(sum |= 9);
	case 4:
		return (int)(sum /= 3);
	default:
		return 0;
	}
}

PROBED void may_escape(int escapes)
{
	if (escapes)
		longjmp(escape, 1);
	sum++;
}

PROBED void yield_once(ucontext_t *self)
{
	swapcontext(self, &scheduler);
	sum++;
}

static inline __attribute__((always_inline)) void only_inlined(void)
{
	sum += getpid() > 0;
}

static void fiber(int index)
{
	for (;;)
		yield_once(&fibers[index]);
}

static void switch_fibers(long turn)
{
	static char stacks[2][64 << 10];

	for (int i = 0; !turn && i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = sizeof(stacks[i]) };
		makecontext(&fibers[i], (void (*)(void))fiber, 1, i);
	}
	swapcontext(&scheduler, &fibers[turn % 2]);
	usleep(NAP_US);
}

PROBED void serve(long request)
{
	STAP_PROBE2(shop, order__start, request, request % 2 ? "odd" : "even");
	if (request % 10 == 9)
		longjmp(escape, 1);
	if (request == 4)
		usleep(LONG_NAP_US);
	STAP_PROBE1(shop, order__done, -(int)request);
	STAP_PROBE1(shop, bell, 5);
}

/* Whatever has escaped is followed by a sleep, which is not part of the call. */
static void play(const char *scene, long turn)
{
	int (*volatile through_pointer)(void) = tail_to_libc;

	if (setjmp(escape)) {
		usleep(NAP_US);
	} else if (strcmp(scene, "plain") == 0) {
		sum += greet((int)turn, "hello", -1UL) + recurse(4) + choose((int)(turn % 6));
		only_inlined();
	} else if (strcmp(scene, "tails") == 0) {
		sum += tail_to_nap() + tail_to_libc() + tail_through_pointer(nap);
	} else if (strcmp(scene, "unseen-tail") == 0) {
		sum += through_pointer();
	} else if (strcmp(scene, "escapes") == 0) {
		may_escape((int)(turn % 2));
	} else if (strcmp(scene, "fibers") == 0) {
		switch_fibers(turn);
	} else if (strcmp(scene, "orders") == 0) {
		serve(turn);
	} else {
		sum += greet(0, scene, 0);
	}
}

int main(int argc, char **argv)
{
	struct timespec cpu;

	if (argc != 3)
		return 2;
	for (long turn = 0, count = strtol(argv[2], NULL, 10); turn != count; turn++)
		play(argv[1], turn);
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
	printf("%ld\n", strcmp(argv[1], "cost") == 0 ? cpu.tv_sec * 1000000000 + cpu.tv_nsec : sum);
	return 0;
}
