/*
 * Puts a program's own work on the scheduler's timeline. Link with -lschedscope, which needs only libc.
 *
 *     schedscope_begin("parse");
 *     parse(request);
 *     schedscope_end();
 *
 * Events join the trace of any `schedscope record` or daemon, or go to the file in SCHEDSCOPE_OUTPUT. With
 * neither, a call is one branch. Names are copied, up to 255 bytes. Any thread may call any function, and
 * none changes errno. Those before "Logger" below work in signal handlers, except as the first call of a
 * forked child that has a logger.
 *
 * Define SCHEDSCOPE_DISABLE to compile every call out; the library is then not needed. SCHEDSCOPE_NO_COUNTERS
 * compiles out only performance counters, and SCHEDSCOPE_NO_MARKERS only markers.
 *
 * Functions that can fail return a negative errno value, and fill in `err` unless it is NULL.
 */
#ifndef SCHEDSCOPE_INSTRUMENT_H
#define SCHEDSCOPE_INSTRUMENT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <schedscope/common.h>

/* A CALL declares a function; compiled out, it defines one that only runs `otherwise`. */
#define SCHEDSCOPE_NOTHING_(declaration, otherwise)                                                          \
	static inline declaration                                                                            \
	{                                                                                                    \
		otherwise;                                                                                   \
	}
#ifdef SCHEDSCOPE_DISABLE
#define SCHEDSCOPE_CALL_ SCHEDSCOPE_NOTHING_
#define SCHEDSCOPE_RECORDING_ 0
#else
#define SCHEDSCOPE_CALL_(declaration, otherwise) SCHEDSCOPE_API declaration;
#define SCHEDSCOPE_RECORDING_                                                                                \
	__builtin_expect(__atomic_load_n(__atomic_load_n(&schedscope_readers_, __ATOMIC_ACQUIRE),            \
					 __ATOMIC_RELAXED) != 0,                                             \
			 0)
#ifdef __cplusplus
SCHEDSCOPE_API const uint32_t *schedscope_readers_;
#else
extern SCHEDSCOPE_API const uint32_t *schedscope_readers_;
#endif
#endif
#if defined(SCHEDSCOPE_DISABLE) || defined(SCHEDSCOPE_NO_COUNTERS)
#define SCHEDSCOPE_COUNTING_CALL_ SCHEDSCOPE_NOTHING_
#define SCHEDSCOPE_COUNTS_ 0
#else
#define SCHEDSCOPE_COUNTING_CALL_ SCHEDSCOPE_CALL_
#define SCHEDSCOPE_COUNTS_ 1
#endif
#ifdef SCHEDSCOPE_NO_MARKERS
#define SCHEDSCOPE_MARKS_ 0
#else
#define SCHEDSCOPE_MARKS_ 1
#endif

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

/** A marker's variable: its text unless that is NULL, and otherwise its number. */
struct schedscope_variable {
	const char *name;
	double number;
	const char *text;
};

/* The out-of-line halves of the functions that follow. */
// clang-format off
SCHEDSCOPE_CALL_(void schedscope_begin_(const char *name, size_t size, int with_counters), return)
SCHEDSCOPE_CALL_(void schedscope_begin_id_(uint32_t id, int with_counters), return)
SCHEDSCOPE_CALL_(void schedscope_end_(void), return)
SCHEDSCOPE_CALL_(void schedscope_marker_(const char *name, const struct schedscope_variable *variables, size_t count), return)
SCHEDSCOPE_CALL_(void schedscope_counter_(const char *name, double value), return)
SCHEDSCOPE_CALL_(void schedscope_flow_(uint64_t flow, int ends), return)
SCHEDSCOPE_CALL_(void schedscope_trigger_(const char *name), return)
// clang-format on

/** Sections nest, up to 128 deep. They measure the default profiler's counters, if it has registered any. */
static inline void schedscope_begin(const char *name)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_begin_(name, name ? strlen(name) : 0, SCHEDSCOPE_COUNTS_);
}

/** The section's name is "#" and the id. */
static inline void schedscope_begin_id(uint32_t id)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_begin_id_(id, SCHEDSCOPE_COUNTS_);
}

static inline void schedscope_begin_without_counters(const char *name)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_begin_(name, name ? strlen(name) : 0, 0);
}

/** Ends the calling thread's innermost section. */
static inline void schedscope_end(void)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_end_();
}

/** At most 16 variables are kept. */
static inline void schedscope_marker_with(const char *name, const struct schedscope_variable *variables,
					  size_t count)
{
	if (SCHEDSCOPE_MARKS_ && SCHEDSCOPE_RECORDING_)
		schedscope_marker_(name, variables, count);
}

static inline void schedscope_marker(const char *name)
{
	schedscope_marker_with(name, NULL, 0);
}

/** Plots a value of the process. */
static inline void schedscope_counter(const char *name, double value)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_counter_(name, value);
}

/** A flow links the sections that are open at its steps, across threads and processes, until its end. */
static inline void schedscope_flow_step(uint64_t flow)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_flow_(flow, 0);
}

static inline void schedscope_flow_end(uint64_t flow)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_flow_(flow, 1);
}

/** The same in every process. */
static inline uint64_t schedscope_flow_global(uint64_t id)
{
	return id;
}

/** Different in every process, also after a fork. */
SCHEDSCOPE_CALL_(uint64_t schedscope_flow_process_scoped(uint64_t id), return id)

static inline uint64_t schedscope_flow_from_pointer(const void *pointer)
{
	return schedscope_flow_process_scoped((uintptr_t)pointer);
}

/** Has the daemon save a snapshot. */
static inline void schedscope_trigger(const char *name)
{
	if (SCHEDSCOPE_RECORDING_)
		schedscope_trigger_(name);
}

/** Names the calling thread, for the kernel too, which keeps 15 bytes. */
SCHEDSCOPE_CALL_(void schedscope_name_thread(const char *name), return )

/** That of the library which is loaded, such as "0.1.0". */
SCHEDSCOPE_CALL_(const char *schedscope_version(void), return SCHEDSCOPE_VERSION)

static inline void schedscope_end_scope_(const int *unused)
{
	schedscope_end();
}

#define SCHEDSCOPE_PASTE_(a, b) a##b
#define SCHEDSCOPE_UNIQUE_(number) SCHEDSCOPE_PASTE_(schedscope_scope_, number)

/** A section until the end of the block, however it is left; also by a C++ exception. */
#define SCHEDSCOPE_SCOPE(name)                                                                               \
	const int SCHEDSCOPE_UNIQUE_(__COUNTER__) __attribute__((cleanup(schedscope_end_scope_), unused)) =  \
		(schedscope_begin(name), 0)

#ifdef __cplusplus
/* Finds "A::go" in "void A::go(int)". Returns its end in the upper 32 bits, and its start in the lower. */
static inline uint64_t schedscope_find_name_(const char *pretty, const char *function)
{
	size_t size = strlen(function), end = 0, start, depth = 0;

	while (pretty[end] && (strncmp(pretty + end, function, size) != 0 || pretty[end + size] != '(' ||
			       (end && !strchr(" :*&", pretty[end - 1]))))
		end++;
	if (!pretty[end])
		return (UINT64_C(1) << 32) * end;
	for (start = end; start && (depth || !strchr(" *&", pretty[start - 1])); start--) {
		if (strchr(">)", pretty[start - 1]))
			depth++;
		else if (depth && strchr("<(", pretty[start - 1]))
			depth--;
	}
	return (UINT64_C(1) << 32) * (end + size) + start;
}

static inline void schedscope_begin_function_(const char *pretty, const char *function, uint64_t *found)
{
	if (SCHEDSCOPE_RECORDING_) {
		uint64_t place = __atomic_load_n(found, __ATOMIC_RELAXED);

		if (!place)
			__atomic_store_n(found, place = schedscope_find_name_(pretty, function),
					 __ATOMIC_RELAXED);
		schedscope_begin_(pretty + (place & 0xffffffff), (place >> 32) - (place & 0xffffffff),
				  SCHEDSCOPE_COUNTS_);
	}
}

#define SCHEDSCOPE_FUNCTION_(found)                                                                          \
	static uint64_t found;                                                                               \
	const int SCHEDSCOPE_UNIQUE_(__COUNTER__) __attribute__((cleanup(schedscope_end_scope_), unused)) =  \
		(schedscope_begin_function_(__PRETTY_FUNCTION__, __func__, &found), 0)

/** Such a section, with the function's name. In C++ that has its classes and namespaces, as in "A::go". */
#define SCHEDSCOPE_FUNCTION() SCHEDSCOPE_FUNCTION_(SCHEDSCOPE_UNIQUE_(__COUNTER__))
#else
#define SCHEDSCOPE_FUNCTION() SCHEDSCOPE_SCOPE(__func__)
#endif

/*
 * Logger. A process has one. It writes the program's own events to files, on a thread of its own, and
 * needs no privileges. It is closed at exit.
 */

enum schedscope_format {
	SCHEDSCOPE_FORMAT_PERFETTO = 1 << 0, /**< ROOT.pftrace */
	SCHEDSCOPE_FORMAT_JSON = 1 << 1,     /**< ROOT.json: Chrome's trace events. */
	SCHEDSCOPE_FORMAT_CSV = 1 << 2,	     /**< ROOT.csv */
	SCHEDSCOPE_FORMAT_FOLDED = 1 << 3, /**< ROOT.folded. This and the next two are written at the end. */
	SCHEDSCOPE_FORMAT_SVG = 1 << 4,	   /**< ROOT.svg: a flame graph. */
	SCHEDSCOPE_FORMAT_GPROF = 1 << 5,  /**< ROOT.gprof */
};

// clang-format off
/** With no formats, `root` is the whole name of one file, and its extension chooses the format. */
SCHEDSCOPE_CALL_(int schedscope_logger_open(const char *root, unsigned formats, struct schedscope_error *err), return 0)
SCHEDSCOPE_CALL_(int schedscope_logger_close(struct schedscope_error *err), return 0)

/** These two finish the open files and begin new ones. A file that is in the way becomes FILE.old. */
SCHEDSCOPE_CALL_(int schedscope_logger_set_root(const char *root, struct schedscope_error *err), return 0)
SCHEDSCOPE_CALL_(int schedscope_logger_set_formats(unsigned formats, struct schedscope_error *err), return 0)

/** Like snprintf(). The name is empty unless the logger is open. */
SCHEDSCOPE_CALL_(size_t schedscope_logger_get_root(char *out, size_t size), if (size) *out = 0; return 0)

/** Returns once all that came before the call is in the files. */
SCHEDSCOPE_CALL_(int schedscope_logger_flush(struct schedscope_error *err), return 0)

/** The default is half a second. 0 flushes only as buffers fill. */
SCHEDSCOPE_CALL_(void schedscope_logger_flush_every(uint64_t ns), return)

/** Finishes the files. Nothing more is logged until the root or the formats are set. */
SCHEDSCOPE_CALL_(int schedscope_logger_close_files(struct schedscope_error *err), return 0)

/** Applies a file of settings; NULL means that in SCHEDSCOPE_SETUP. `err` names the first bad line, and the others still apply. */
SCHEDSCOPE_CALL_(int schedscope_setup(const char *path, struct schedscope_error *err), return 0)

/** Closes the logger, and takes the default profiler's counters away. */
SCHEDSCOPE_CALL_(int schedscope_teardown(struct schedscope_error *err), return 0)
// clang-format on

/*
 * Profilers. Each is a list of performance counters, of which as many as fit are registered at a time.
 * Every thread counts for itself. Wherever a profiler is asked for, NULL means the default one.
 */

#define SCHEDSCOPE_MAX_COUNTERS 64   /**< In a profiler's list. */
#define SCHEDSCOPE_MAX_REGISTERED 16 /**< At a time. */

enum schedscope_mode {
	SCHEDSCOPE_MODE_DELTA, /**< The change over a section, or since the last reading. */
	SCHEDSCOPE_MODE_RAW,   /**< The count since the thread first used the counter. */
	SCHEDSCOPE_MODE_RATE,  /**< That change for each second of wall time. */
};

enum schedscope_status {
	SCHEDSCOPE_MEASURED,
	SCHEDSCOPE_MULTIPLEXED, /**< It counted for part of the time, and the value is scaled up. */
	SCHEDSCOPE_MISSING,	/**< The machine lacks it, we may not use it, or it never counted. */
	SCHEDSCOPE_SKIPPED,	/**< The passes ended before its turn. */
};

struct schedscope_value {
	char name[48];
	double value;	 /**< NaN if it is missing or skipped. */
	uint32_t status; /**< A schedscope_status. */
	uint32_t mode;	 /**< A schedscope_mode. */
};

/** Zero means the default. */
struct schedscope_profiler_options {
	uint64_t size;	       /**< sizeof(struct schedscope_profiler_options). */
	uint64_t buffer_bytes; /**< What a thread's ring can grow to: 64 KiB to 256 MiB; 4 MiB by default. */
	uint32_t least_per_pass; /**< Register this many counters, even if the kernel must multiplex them. */
	uint32_t most_per_pass;
	uint64_t timeout_ns; /**< No further pass begins after this long. */
};

struct schedscope_profiler;

// clang-format off
SCHEDSCOPE_COUNTING_CALL_(int schedscope_profiler_new(const struct schedscope_profiler_options *options, struct schedscope_profiler **out, struct schedscope_error *err), *out = NULL; return 0)
SCHEDSCOPE_COUNTING_CALL_(int schedscope_profiler_configure(struct schedscope_profiler *profiler, const struct schedscope_profiler_options *options, struct schedscope_error *err), return 0)

/** NULL brings back the built-in one. */
SCHEDSCOPE_COUNTING_CALL_(void schedscope_profiler_set_default(struct schedscope_profiler *profiler), return)

/** No thread may be using it. Accepts NULL. */
SCHEDSCOPE_COUNTING_CALL_(void schedscope_profiler_free(struct schedscope_profiler *profiler), return)

/** Takes perf's names, with commas or blanks between them: "cycles,page-faults,r01c2". "all" is all that work here. */
SCHEDSCOPE_COUNTING_CALL_(int schedscope_counters_add(struct schedscope_profiler *profiler, const char *names, struct schedscope_error *err), return 0)

/** Takes the type and config of perf_event_open(). */
SCHEDSCOPE_COUNTING_CALL_(int schedscope_counters_add_id(struct schedscope_profiler *profiler, uint32_t type, uint64_t config, struct schedscope_error *err), return 0)

/** The file holds such names, and comments after '#'. */
SCHEDSCOPE_COUNTING_CALL_(int schedscope_counters_add_file(struct schedscope_profiler *profiler, const char *path, struct schedscope_error *err), return 0)

/** In these two, a NULL name means every counter; for the mode, also those added later. */
SCHEDSCOPE_COUNTING_CALL_(int schedscope_counters_remove(struct schedscope_profiler *profiler, const char *name, struct schedscope_error *err), return 0)
SCHEDSCOPE_COUNTING_CALL_(int schedscope_counters_set_mode(struct schedscope_profiler *profiler, const char *name, enum schedscope_mode mode, struct schedscope_error *err), return 0)

/** Replaces the registered counters with the next ones of the list that fit. Returns how many. */
SCHEDSCOPE_COUNTING_CALL_(size_t schedscope_counters_register(struct schedscope_profiler *profiler), return 0)

/** Stops counting. The next registration starts from the top of the list. */
SCHEDSCOPE_COUNTING_CALL_(void schedscope_counters_deregister(struct schedscope_profiler *profiler), return)

/** How many counters of the list have not had their turn. */
SCHEDSCOPE_COUNTING_CALL_(size_t schedscope_counters_left(struct schedscope_profiler *profiler), return 0)

/*
 * Whatever takes `values` fills in at most `capacity` of them, and returns how many it did.
 * schedscope_counters_registered() gives names and modes, and says which are missing.
 */
SCHEDSCOPE_COUNTING_CALL_(size_t schedscope_counters_registered(struct schedscope_profiler *profiler, struct schedscope_value *values, size_t capacity), return 0)
SCHEDSCOPE_COUNTING_CALL_(size_t schedscope_counters_read(struct schedscope_profiler *profiler, struct schedscope_value *values, size_t capacity), return 0)

/** Plots the calling thread's registered counters from a background thread. 0 stops that, for every thread. */
SCHEDSCOPE_COUNTING_CALL_(int schedscope_counters_read_every(struct schedscope_profiler *profiler, uint64_t ns, struct schedscope_error *err), return 0)

/** A section that is measured whether or not anything records. End it with schedscope_measure_end(). */
SCHEDSCOPE_COUNTING_CALL_(void schedscope_measure_begin(struct schedscope_profiler *profiler, const char *name), schedscope_begin(name))
SCHEDSCOPE_COUNTING_CALL_(void schedscope_measure_begin_id(struct schedscope_profiler *profiler, uint32_t id), schedscope_begin_id(id))
SCHEDSCOPE_COUNTING_CALL_(size_t schedscope_measure_end(struct schedscope_value *values, size_t capacity), schedscope_end(); return 0)

/** The merged values of the profiler's last SCHEDSCOPE_MULTIPASS, for every counter of its list. */
SCHEDSCOPE_COUNTING_CALL_(size_t schedscope_passes_result(struct schedscope_profiler *profiler, struct schedscope_value *values, size_t capacity), return 0)
// clang-format on

struct schedscope_passes_ {
	struct schedscope_profiler *profiler;
	uint32_t begun;
	uint32_t is_open;
};

// clang-format off
SCHEDSCOPE_COUNTING_CALL_(int schedscope_passes_next_(struct schedscope_passes_ *passes, const char *name), return passes->begun++ ? 0 : (schedscope_begin(name), 1))
SCHEDSCOPE_COUNTING_CALL_(void schedscope_passes_end_(struct schedscope_passes_ *passes), schedscope_end())
// clang-format on

/** Runs the statement after it once for each set of counters that fits, and at least once. One thread at a
 * time. */
#define SCHEDSCOPE_MULTIPASS(profiler, name)                                                                 \
	for (struct schedscope_passes_ schedscope_passes                                                     \
	     __attribute__((cleanup(schedscope_passes_end_))) = { (profiler), 0, 0 };                        \
	     schedscope_passes_next_(&schedscope_passes, (name));)

#pragma GCC diagnostic pop

#endif
