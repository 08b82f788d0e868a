/* Sleeps for the disk, and on the locks of files. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "scene.h"

enum {
	FILE_SIZE = 16 << 20
};

static int near, far; /* The sleeper's descriptor, and another of the same file. */
static _Alignas(PAGE) char buffer[1 << 20];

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

static void drop_file_lock(void)
{
	close(far);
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

const struct scene file_scenes[] = {
	{ "file-lock", hold_file_lock, take_file_lock, drop_file_lock, IN_ALL },
	{ "file", open_cold_file, read_file, NULL, BY_NAME },
	{ "fault", open_cold_file, touch_mapping, NULL, BY_NAME },
	{ "aio", open_cold_file, read_by_aio, NULL, BY_NAME },
	{ "io-uring", open_cold_file, read_by_io_uring, NULL, BY_NAME },
	{ "kernel-lock", NULL, write_beside_another, NULL, BY_NAME },
	{ 0 },
};
