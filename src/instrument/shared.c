#include "instrument/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <schedscope/instrument.h>

#include "apps/address.h"
#include "apps/ring_memory.h"
#include "base/clock.h"
#include "base/random.h"
#include "instrument/host.h"
#include "instrument/library.h"

#define LIVENESS_PERIOD (100 * NS_PER_MS)
#define ANSWER_TIMEOUT (2 * NS_PER_S)
/* The file gets its whole size at once, since its descriptor may be gone later. Holes cost nothing. */
#define FILE_SIZE (UINT64_C(2) * SHM_RINGS * SHM_LARGEST_RING)

/* Until the memory exists, the flag is on, so that the first call comes to us. */
static const uint32_t flag_on = 1, flag_off = 0;
const uint32_t *schedscope_readers_ = &flag_on;

static struct {
	_Atomic bool is_set_up; /* Making the memory has been tried. */
	struct shm_header *header;
	struct owned_fd file;
	uint64_t file_size;
	_Atomic uint64_t called_at;
	_Atomic uint64_t used_size;
	_Atomic uint64_t next_liveness_check;
	_Atomic uint64_t process_id;
} shared;

uint64_t shared_process_id(void)
{
	uint64_t id = shared.process_id, fresh;
	int errnum = errno;

	if (id)
		return id;
	fresh = random_word();
	errno = errnum;
	return atomic_compare_exchange_strong(&shared.process_id, &id, fresh | 1) ? fresh | 1 : id;
}

/*
 * The mapping starts without access, or mlockall() would fill its holes. A core dump would fill them too, and
 * so would huge pages.
 */
static void *map_file(int fd, uint64_t offset, size_t size)
{
	void *bytes = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, (off_t)offset);

	if (bytes == MAP_FAILED)
		return NULL;
	munlock(bytes, size);
	madvise(bytes, size, MADV_DONTDUMP);
	madvise(bytes, size, MADV_NOHUGEPAGE);
	if (mprotect(bytes, size, PROT_READ | PROT_WRITE) == 0)
		return bytes;
	munmap(bytes, size);
	return NULL;
}

/* With an old size of 0, mremap() maps the header's file once more, from its start and to any length. */
static void *map_without_descriptor(uint64_t offset, size_t size)
{
	munlock(shared.header, sizeof(*shared.header));

	uint8_t *bytes = mremap(shared.header, 0, offset + size, MREMAP_MAYMOVE);

	if (bytes == MAP_FAILED)
		return NULL;
	munmap(bytes, offset);
	return bytes + offset;
}

uint8_t *shared_map(size_t size, uint64_t *offset)
{
	*offset = atomic_fetch_add(&shared.used_size, size);
	if (*offset + size > shared.file_size)
		return NULL;

	int fd = owned_fd_get(&shared.file);
	uint8_t *bytes = fd >= 0 ? map_file(fd, *offset, size) : NULL;

	/* Another thread may have closed the descriptor meanwhile, and opened a file in its place. */
	if (owned_fd_get(&shared.file) >= 0)
		return bytes;
	if (bytes)
		munmap(bytes, size);
	return map_without_descriptor(*offset, size);
}

/*
 * In the socket's queue, the descriptor keeps the memory alive even if the program ends before it is
 * received.
 */
static void send_memfd(int socket)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	control.header.cmsg_len = CMSG_LEN(sizeof(int));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &shared.file.fd, sizeof(int));
	sendmsg(socket, &message, MSG_NOSIGNAL);
}

static int open_socket(uint32_t number)
{
	int fd = host_move_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	struct shm_address ours = shm_program_address(shared.file.fd, shared_process_id() + number);

	if (fd < 0 || bind(fd, (void *)&ours.socket, ours.size) == 0)
		return fd;
	close(fd);
	return -1;
}

/*
 * Returns whether to record for that collector. Anyone can bind such a name, so the memory is sent only to
 * users who could read it anyway. A socket that has connected cannot be used again, and is closed.
 */
static bool call_collector(int *fd, uint32_t number)
{
	struct shm_address theirs = shm_collector_address(number);
	struct ucred peer;

	if (*fd < 0 && (*fd = open_socket(number)) < 0)
		return false;
	/* A collector whose queue is full still finds the program by its locks. */
	if (connect(*fd, (void *)&theirs.socket, theirs.size) < 0)
		return errno == EAGAIN;

	bool is_trusted =
		getsockopt(*fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
		(peer.uid == 0 || peer.uid == geteuid());

	if (is_trusted)
		send_memfd(*fd);
	close(*fd);
	*fd = -1;
	return is_trusted;
}

/*
 * Two locks list the program in /proc/locks. The record lock names the descriptor, and ends when that is
 * closed. The flock lasts as long as the mapping.
 */
static void announce(struct shm_header *header, int fd)
{
	SCOPED(close) int socket = -1;

	header->readers = SHM_ALL_CALLED;
	header->magic = SHM_MAGIC;
	shared.called_at = clock_ns(CLOCK_MONOTONIC);
	flock(fd, LOCK_SH | LOCK_NB);
	fcntl(fd, F_SETLK,
	      &(struct flock){ .l_type = F_RDLCK, .l_start = SHM_ADVERT_OFFSET + fd, .l_len = 1 });
	for (uint32_t number = 0; number < SHM_COLLECTORS; number++)
		if (!call_collector(&socket, number))
			header->readers &= ~SHM_CALLED(number);
}

/* The file stays within RLIMIT_FSIZE, beyond which the kernel would send a fatal signal. */
static struct shm_header *create(void)
{
	int fd = host_move_fd(memfd_create(SHM_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
	struct shm_header *header = NULL;
	struct rlimit limit;

	shared.used_size = roundup(sizeof(*header), (size_t)SHM_ALIGNMENT);
	shared.file_size = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? MIN(limit.rlim_cur, FILE_SIZE) : 0;
	if (fd >= 0 && shared.file_size >= shared.used_size && ftruncate(fd, (off_t)shared.file_size) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
		header = map_file(fd, 0, sizeof(*header));
	if (!header) {
		close_scoped(&fd);
		return NULL;
	}
	shared.file = owned_fd_from(fd);
	announce(header, fd);
	return header;
}

static void set_up(void)
{
	LIBRARY_LOCKED;

	if (shared.is_set_up)
		return;
	shared.header = create();
	__atomic_store_n(&schedscope_readers_,
			 shared.header ? (const uint32_t *)&shared.header->readers : &flag_off,
			 __ATOMIC_RELEASE);
	shared.is_set_up = true;
}

struct shm_header *shared_get(void)
{
	if (!shared.is_set_up)
		set_up();
	return shared.header;
}

void shared_drop_dead_readers(uint64_t now)
{
	if (now < shared.next_liveness_check || !shared.header)
		return;
	shared.next_liveness_check = now + LIVENESS_PERIOD;

	HOST_GUARDED;
	int fd = owned_fd_get(&shared.file);

	if (fd >= 0)
		rings_drop_dead_readers(shared.header, fd, 0);
}

/*
 * A collector of release 0.1.0 attaches without answering the call, so calls are given up while such a reader
 * is there.
 */
void shared_repeat_calls(uint64_t now)
{
	struct shm_header *header = shared.header;
	uint64_t last = shared.called_at;

	if (!header || !(header->readers & SHM_ALL_CALLED) || now < last + ANSWER_TIMEOUT ||
	    !atomic_compare_exchange_strong(&shared.called_at, &last, now))
		return;

	HOST_GUARDED;
	SCOPED(close) int socket = -1;
	bool can_call = owned_fd_get(&shared.file) >= 0 &&
			!(header->readers & SHM_ALL_READERS & ~header->short_readers);

	for (uint32_t number = 0; number < SHM_COLLECTORS; number++)
		if (header->readers & SHM_CALLED(number) && !(can_call && call_collector(&socket, number)))
			header->given_up |=
				atomic_fetch_and(&header->readers, ~SHM_CALLED(number)) & SHM_CALLED(number);
}

void shared_release_mapping(void *bytes, size_t size, enum release how)
{
	if (how == RELEASE_UNMAP)
		munmap(bytes, size);
	else if (how == RELEASE_BLANK)
		(void)!mmap(bytes, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
}

void shared_release(enum release how)
{
	struct shm_header *header = shared.is_set_up ? shared.header : NULL;
	int fd = header ? owned_fd_get(&shared.file) : -1;

	close_scoped(&fd);
	if (how != RELEASE_BLANK) {
		schedscope_readers_ = &flag_on;
		shared.header = NULL;
		shared.process_id = 0;
		shared.is_set_up = false;
	}
	if (header)
		shared_release_mapping(header, sizeof(*header), how);
}
