#include "capture/ringbuf.h"

#include <errno.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/macros.h"

_Static_assert(sizeof(struct tracepoint_block) >= sizeof(struct block), "any record must fit `wrapped`");

int ringbuf_map(struct ringbuf *ring, int map_fd, size_t size)
{
	ring->page_size = (size_t)sysconf(_SC_PAGESIZE);
	ring->size = size;
	ring->fd = map_fd;

	void *consumer = mmap(NULL, ring->page_size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	if (consumer == MAP_FAILED)
		return -errno;
	ring->consumer = consumer;

	void *producer =
		mmap(NULL, ring->page_size + size, PROT_READ, MAP_SHARED, map_fd, (off_t)ring->page_size);
	if (producer == MAP_FAILED)
		return -errno;
	ring->producer = producer;
	return 0;
}

static const void *contiguous(struct ringbuf *ring, const char *data, size_t offset, size_t size)
{
	size_t before_end = ring->size - offset;

	if (size <= before_end)
		return data + offset;
	memcpy(mempcpy(&ring->wrapped, data + offset, before_end), data, size - before_end);
	return &ring->wrapped;
}

bool ringbuf_consume(struct ringbuf *ring, ringbuf_consumer *consume, void *context)
{
	const char *data = (const char *)ring->producer + ring->page_size;
	unsigned long end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
	size_t mask = ring->size - 1;

	for (unsigned long position = *ring->consumer; position != end;) {
		uint32_t header =
			__atomic_load_n((const uint32_t *)(data + (position & mask)), __ATOMIC_ACQUIRE);
		size_t size = header & ~(uint32_t)(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);

		if (header & BPF_RINGBUF_BUSY_BIT)
			return false;
		position += BPF_RINGBUF_HDR_SZ;
		if (!(header & BPF_RINGBUF_DISCARD_BIT) && size <= sizeof(ring->wrapped))
			consume(context, contiguous(ring, data, position & mask, size), size);
		position += (size + 7) & ~(size_t)7;
		__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
	}
	return true;
}

size_t ringbuf_backlog(const struct ringbuf *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_RELAXED) - *ring->consumer;
}

void ringbuf_unmap(struct ringbuf *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, ring->page_size);
	if (ring->producer)
		munmap((void *)ring->producer, ring->page_size + ring->size);
}
