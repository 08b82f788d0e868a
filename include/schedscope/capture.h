/*
 * Records the scheduler, and any other tracepoint, into a Perfetto trace. Needs root, or CAP_BPF and
 * CAP_PERFMON; other users' stacks need root.
 *
 *     struct schedscope_capture_options options = { .size = sizeof(options), .duration_ns = 5000000000 };
 *     struct schedscope_capture *capture = NULL;
 *     struct schedscope_error err;
 *     int rc = schedscope_capture_open(&options, &capture, &err);
 *
 *     if (rc == 0)
 *             rc = schedscope_capture_start(capture, fd, &err);
 *     while (rc == 0)
 *             rc = schedscope_capture_poll(capture, -1, &err);
 *     if (rc > 0)
 *             rc = schedscope_capture_stop(capture, &err);
 *     schedscope_capture_close(capture);
 *
 * A capture belongs to one thread at a time; any number can run at once. Functions return a negative
 * errno value on failure. Structs begin with their size, so that later versions can add fields.
 */
#ifndef SCHEDSCOPE_CAPTURE_H
#define SCHEDSCOPE_CAPTURE_H

#include <stddef.h>
#include <stdint.h>

#include <schedscope/common.h>

#define SCHEDSCOPE_CAPTURE_MIN_BUFFER (UINT64_C(128) << 10)
#define SCHEDSCOPE_CAPTURE_MAX_BUFFER (UINT64_C(2) << 30)
#define SCHEDSCOPE_CAPTURE_MAX_CPU_GROUPS 8
#define SCHEDSCOPE_CAPTURE_MAX_FREQUENCY 10000
#define SCHEDSCOPE_CAPTURE_MAX_MIN_BLOCK (UINT64_C(60) * 1000000000)
#define SCHEDSCOPE_CAPTURE_MIN_SIZE_LIMIT (UINT64_C(64) << 10)

enum schedscope_capture_flags {
	SCHEDSCOPE_CAPTURE_NO_COMPRESS = 1 << 0,   /**< Write packets plainly. */
	SCHEDSCOPE_CAPTURE_CMDLINE = 1 << 1,	   /**< Record command lines, which can hold secrets. */
	SCHEDSCOPE_CAPTURE_LIBBPF_LOG = 1 << 2,	   /**< Do not silence libbpf's log while loading. */
	SCHEDSCOPE_CAPTURE_NO_INTERRUPTS = 1 << 3, /**< Do not watch interrupts and timers. */
	SCHEDSCOPE_CAPTURE_FLOWS = 1 << 4,	   /**< Draw arrows from causes to their effects. */
	SCHEDSCOPE_CAPTURE_ONLY_CHILDREN = 1 << 5, /**< Choose the processes that the caller starts later. */
	SCHEDSCOPE_CAPTURE_HIDE_OTHERS = 1 << 6,   /**< Leave tasks that are not chosen out of the trace. */
	SCHEDSCOPE_CAPTURE_NO_APPS = 1 << 7,	   /**< Do not record instrumented programs. */
	SCHEDSCOPE_CAPTURE_NO_OBJECTS =
		1 << 8, /**< Do not record the files and addresses that threads wait on. */
};

enum schedscope_capture_stacks {
	SCHEDSCOPE_STACKS_CPU = 1 << 0,	    /**< Samples of what runs. */
	SCHEDSCOPE_STACKS_OFF_CPU = 1 << 1, /**< Where threads block. */
	SCHEDSCOPE_STACKS_WAKER = 1 << 2,   /**< What ends those blocks. */
};

/** Zero means the default. Lists end with NULL or 0, and are read only while the capture is opened. */
struct schedscope_capture_options {
	uint64_t size;	       /**< sizeof(struct schedscope_capture_options). */
	uint64_t flags;	       /**< A set of schedscope_capture_flags. */
	uint64_t buffer_bytes; /**< The most memory for kernel rings, in total. The default grows with the
				  CPUs. */
	uint64_t duration_ns;  /**< End the trace after exactly this long. */
	uint64_t size_limit;   /**< End the trace before it outgrows this many bytes. */

	/**
	 * More tracepoints. Each entry is a list of patterns, and may end in " if " and a filter in ftrace's
	 * syntax: "block/block_rq_*,!block_rq_remap if nr_sector > 8". A pattern is GROUP/NAME, GROUP:NAME, a
	 * preset, a name or a group, with globs. '!' or '-' before it excludes events from every entry. '+'
	 * before it makes it a warning, and no error, if nothing matches.
	 */
	const char *const *events;

	/**
	 * Counters to poll. Each entry is a list of SOURCE[/NAME][@PERIOD]: "cpu,meminfo/MemFree@100ms".
	 * The sources are cpu, meminfo, vmstat, pressure and process-memory.
	 */
	const char *const *counters;

	/**
	 * If any of these is given, tracepoints, stacks, objects, command lines and process-memory are
	 * recorded only for the tasks that match one, and their descendants. Ids are those of the caller's
	 * pid namespace.
	 */
	const int32_t *pids;
	const int32_t *tids;
	const char *const *comms;   /**< Globs for a thread's name. */
	const char *const *cgroups; /**< Directories, or paths under /sys/fs/cgroup. */

	uint32_t stacks;       /**< A set of schedscope_capture_stacks. */
	uint32_t frequency;    /**< Samples a second on each CPU; 99 by default. */
	uint64_t min_block_ns; /**< Shorter sleeps get no stacks, nor facts if interruptible; 1 ms by default.
				*/

	/**
	 * Functions and USDT sites whose calls become sections: "FILE:FUNCTION", "usdt:FILE:PROVIDER:NAME" or
	 * "kernel:FUNCTION", and then any values to keep, such as ",arg1:str,ret". They follow the task
	 * filter.
	 */
	const char *const *probes;
	uint64_t probe_budget; /**< A probe with more calls a second is detached; 100,000 by default. */

	/**
	 * How many groups of CPUs get a ring and a thread of their own, rounded down to a power of two. By
	 * default there is one for each 16 CPUs, up to SCHEDSCOPE_CAPTURE_MAX_CPU_GROUPS.
	 */
	uint64_t cpu_groups;
};

struct schedscope_capture_stats {
	uint64_t size;		  /**< Set by the caller to sizeof(struct schedscope_capture_stats). */
	uint64_t duration_ns;	  /**< The time that the trace covers so far. */
	uint64_t events;	  /**< Events in the trace, switches included. */
	uint64_t switches;	  /**< Context switches in the trace. */
	uint64_t lost_events;	  /**< Events dropped in that time, mostly for want of room. */
	uint64_t lost_switches;	  /**< How many of those were switches. */
	uint64_t missed_switches; /**< Places where the kernel did not report a switch. Drawn as gaps too. */
	uint64_t bytes_written;
	uint64_t buffer_bytes; /**< Kernel ring memory in use. */
	uint32_t cpus;	       /**< CPUs online at the start. */
	uint32_t size_limit_reached;
	uint64_t stacks;       /**< In the trace, of all kinds. */
	uint64_t whole_stacks; /**< Those that reach the entry of their thread. */
	uint64_t lost_stacks;
	uint64_t app_events; /**< From instrumented programs. */
	uint64_t lost_app_events;
};

/** Of one of the tracepoints that options.events or the flows chose. */
struct schedscope_capture_event_stats {
	uint64_t size;	  /**< Set by the caller to sizeof(struct schedscope_capture_event_stats). */
	const char *name; /**< "GROUP/NAME". It lasts as long as the capture. */
	uint64_t lost;
	uint64_t truncated; /**< Recorded, with the end of a string or an array cut off. */
};

struct schedscope_capture;

/** Loads the BPF programs. Nothing is recorded yet. options may be NULL. *out changes only on success. */
SCHEDSCOPE_API int schedscope_capture_open(const struct schedscope_capture_options *options,
					   struct schedscope_capture **out, struct schedscope_error *err);

/**
 * Starts recording to fd, which the caller keeps open until the capture is closed. When this returns 0
 * the head of the trace is written, and everything that happens afterwards will be in it.
 */
SCHEDSCOPE_API int schedscope_capture_start(struct schedscope_capture *capture, int fd,
					    struct schedscope_error *err);

/**
 * Waits for work, at most timeout_ms (-1 for no limit) or until a signal, and moves events from the
 * kernel to the trace. There is work four times a second or more. Events are lost if the rings fill between
 * calls. Returns 0 while recording, and 1 once the duration or the size limit has been reached.
 */
SCHEDSCOPE_API int schedscope_capture_poll(struct schedscope_capture *capture, int timeout_ms,
					   struct schedscope_error *err);

/** Ends the trace at this moment, unless it has reached a limit, and writes the rest of it. */
SCHEDSCOPE_API int schedscope_capture_stop(struct schedscope_capture *capture, struct schedscope_error *err);

/** Fills in as much of stats as its size allows, at any time. Fails only if that size is not set. */
SCHEDSCOPE_API int schedscope_capture_get_stats(const struct schedscope_capture *capture,
						struct schedscope_capture_stats *stats);

/** Like schedscope_capture_get_stats(). Returns -ENOENT if index is past the last tracepoint. */
SCHEDSCOPE_API int schedscope_capture_get_event_stats(const struct schedscope_capture *capture, size_t index,
						      struct schedscope_capture_event_stats *stats);

/** Returns a line on something that this kernel cannot record, or NULL if index is past the last. */
SCHEDSCOPE_API const char *schedscope_capture_warning(const struct schedscope_capture *capture, size_t index);

/**
 * Frees the capture. Without a stop first, the trace is left as if cut short. Accepts NULL.
 * The kernel is slow to let go of tracepoints, so a detached process waits for that and then exits.
 */
SCHEDSCOPE_API void schedscope_capture_close(struct schedscope_capture *capture);

#endif
