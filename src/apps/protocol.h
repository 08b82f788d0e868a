/*
 * The memory that an instrumented program shares with its readers. Released programs depend on every byte
 * of it; docs/app-protocol.md describes how the two sides meet.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define SHM_MAGIC UINT64_C(0x31504f4353444853) /* "SHDSCOP1" */
#define SHM_FILE_NAME "schedscope"
/*
 * These begin the abstract socket names. A collector appends its number; a program its descriptor and a
 * unique number.
 */
#define SHM_COLLECTOR_NAME "schedscope/1/collector/"
#define SHM_PROGRAM_NAME "schedscope/1/program/"
/* A program locks the byte at this offset plus its descriptor, which lists it in /proc/locks. */
#define SHM_ADVERT_OFFSET INT64_C(0x5c4ed5c000000000)

enum {
	/* Reader 0 is the program's own logger. Each other one locks the byte of its number. */
	SHM_COLLECTORS = 7,
	SHM_READERS = SHM_COLLECTORS + 1,
	SHM_RINGS = 4096,
	SHM_ALIGNMENT = 64 << 10, /* Rings are aligned to the largest page size. */
	SHM_SMALLEST_RING = 64 << 10,
	SHM_LARGEST_RING = 256 << 20,
	SHM_DEEPEST = 128,
	SHM_MOST_VALUES = 16,
	SHM_LONGEST_NAME = 255,
	SHM_NAMES = 64, /* The slots in a ring's table of names. */
};

/*
 * Bits of shm_header.readers. A program that has called a collector's socket records at once, and overwrites
 * nothing until that collector clears the bit.
 */
#define SHM_ALL_READERS ((1U << SHM_READERS) - 1)
#define SHM_CALLED(socket_number) (1U << (SHM_READERS + (socket_number)))
#define SHM_ALL_CALLED (SHM_CALLED(SHM_COLLECTORS) - SHM_CALLED(0))

/*
 * These are the parts of shm_ring.claim. Whoever sets RESIZING or RECLAIMING owns the word until they clear
 * it.
 */
#define SHM_CLAIM_RESIZING (UINT64_C(1) << 63)
#define SHM_CLAIM_RECLAIMING (UINT64_C(1) << 62)
#define SHM_CLAIM_EMPTIED (UINT64_C(1) << 61) /* Its pages were freed, so the writer should shrink it. */
#define SHM_CLAIM_READER_SHIFT 58	      /* These bits hold the number of the reader that reclaims. */
#define SHM_CLAIM_POSITION ((UINT64_C(1) << SHM_CLAIM_READER_SHIFT) - 1)

/* One thread writes a ring at a time. Positions only grow. */
struct shm_ring {
	_Atomic uint64_t head;
	_Atomic uint64_t dropped;
	uint64_t offset;       /* Where the ring starts in the file. */
	_Atomic uint32_t size; /* A power of two; 0 until the ring is ready. */
	_Atomic int32_t tid;   /* In the program's own pid namespace. */
	char thread_name[16];
	_Atomic uint64_t claim;	  /* The writer may go up to here unchecked. Release 0.1.0 leaves it 0. */
	_Atomic uint64_t resizes; /* Raised after each change of the size. */
	_Atomic uint64_t tails[SHM_READERS];
};

struct shm_header {
	uint64_t magic;
	_Atomic uint32_t readers; /* A bit for each reader, and the SHM_CALLED() bits. */
	_Atomic uint32_t epoch;	  /* Raised by a reader that finds no other, before it sets its bit. */
	_Atomic uint32_t ring_count;
	_Atomic uint32_t short_readers; /* The bits of those that know short records. */
	_Atomic uint64_t dropped;	/* Events of threads that got no ring. */
	_Atomic uint64_t cut_names;
	_Atomic uint64_t cut_values;
	_Atomic uint32_t given_up; /* The SHM_CALLED() bits that the program has cleared itself. */
	uint32_t unused[19];
	struct shm_ring rings[SHM_RINGS];
};

enum shm_kind {
	SHM_BEGIN = 1,
	SHM_END,
	SHM_MARKER,
	SHM_COUNTER,   /* It has one value. */
	SHM_FLOW_STEP, /* In both flow records, the id follows the name. */
	SHM_FLOW_END,
	SHM_TRIGGER,
	SHM_THREAD, /* The following records are of the thread whose tid is `number`. */
	SHM_EXIT,   /* That thread has ended. */
};

/*
 * The name follows a record, and then `number` values. Each part is padded to 8 bytes. Readers skip unknown
 * kinds.
 */
struct shm_record {
	uint64_t time; /* CLOCK_BOOTTIME, in the program's time namespace. */
	uint8_t kind;
	uint8_t name_size;
	uint16_t size;
	uint32_t number;
};

/*
 * A short record is one word: this flag, a code, and the low bits of the time. The code is SHM_SHORT_END, or
 * begins the section in that slot of the ring's table of names.
 */
#define SHM_SHORT (UINT64_C(1) << 63)
#define SHM_SHORT_TIME_BITS 56
#define SHM_SHORT_END SHM_NAMES

/* The table ends where its ring begins. A slot is written once, before its first use. */
struct shm_name {
	uint8_t size; /* 0 for a free slot. */
	char text[63];
};

/* The name follows a value, and then the text. */
struct shm_value {
	double number;
	uint8_t status; /* An app_value_status. */
	uint8_t name_size;
	uint8_t text_size;
	uint8_t unused[5];
};

_Static_assert(sizeof(struct shm_ring) == 128 && sizeof(struct shm_header) == 128 * (SHM_RINGS + 1) &&
		       sizeof(struct shm_record) == 16 && sizeof(struct shm_value) == 16,
	       "the layout is released");

static inline uint64_t shm_padded(uint64_t size)
{
	return (size + 7) & ~UINT64_C(7);
}
