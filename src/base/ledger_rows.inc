/* LEFT_OUT(NAME, key, what is counted). The words are shown as "Left out: WHAT: 3." */

/* A trace holds these as events of their own, and the model enters them. */
LEFT_OUT(EVENTS, "events", "scheduler events, for want of room")
LEFT_OUT(SWITCHES, "unreported_switches", "switches that the kernel did not report")
LEFT_OUT(TRACEPOINTS, "tracepoints", "tracepoints, for want of room or skipped by the kernel")
LEFT_OUT(STACKS, "stacks", "stacks, for want of room")
LEFT_OUT(APP_EVENTS, "app_events", "events that instrumented programs dropped")

/* From here on, a trace holds only the counts. */
LEFT_OUT(OTHER, "other", "things that only a later schedscope can name")
LEFT_OUT(CUT_TRACEPOINTS, "cut_tracepoints", "the ends of tracepoints that were too long to keep whole")
LEFT_OUT(CMDLINES, "cmdlines", "command lines that their processes kept locked")
LEFT_OUT(CUT_CMDLINES, "cut_cmdlines", "the ends of command lines of 2 KiB or more")
LEFT_OUT(TASK_ENDS, "task_ends", "the true ends of threads that were freed unseen")
LEFT_OUT(CGROUP_PATHS, "cgroup_paths", "the outer names of cgroups that were too deep or already gone")
LEFT_OUT(DEEP_CGROUPS, "deep_cgroups", "checks of --cgroup against ancestors more than 64 levels up")
LEFT_OUT(DEEP_NAMESPACES, "deep_namespaces", "the inner ids of threads more than 4 pid namespaces deep")
LEFT_OUT(DESCENDANTS, "descendants", "searches for chosen tasks' descendants that stopped at 16 passes")
LEFT_OUT(THROTTLED_PERIODS, "throttled_periods", "the earliest throttled periods of waits that had over 32")
LEFT_OUT(FLOWS, "flows", "arrows whose effect had not come after 16,384 later causes")
LEFT_OUT(OLD_SLICES, "old_turns", "the culprits of waits that began before the CPU slices that a report keeps")
LEFT_OUT(THREAD_KINDS, "thread_kinds", "the names of threads that findings sum as [other], past 32,768 kinds of thread")
LEFT_OUT(WAIT_DETAILS, "wait_details", "the objects and stacks of waits, past 65,536 kinds of wait")
LEFT_OUT(CULPRITS, "culprits", "the culprits of waits, past 524,288 pairs of a finding and a culprit")
LEFT_OUT(POOLS, "pools", "waits that were not checked for being a pool's, past 16,384 conditions")
LEFT_OUT(OLD_REQUESTS, "old_requests", "disks' earliest requests in waits that reach back further than those are kept")
LEFT_OUT(OLD_ACTIVITIES, "old_activities", "handlers and calls in waits that began before those that a report keeps")
LEFT_OUT(SLEEP_FACTS, "sleep_facts", "the facts of sleeps, for want of room")
LEFT_OUT(SLEEPERS, "sleepers", "the facts of threads found asleep, beyond those that one pass examines")
LEFT_OUT(OBJECT_NAMES, "object_names", "names of files, sockets and disks, for want of room or beyond 16 MiB of them")
LEFT_OUT(OBJECT_PATHS, "object_paths", "the outer names of paths that are too long or too deep")
LEFT_OUT(LARGE_POLLS, "large_polls", "the ready descriptors of polls of more than about 1,000")
LEFT_OUT(SUBMITTERS, "submitters", "disk requests whose submitter had been forgotten")

/* Rows for instrumented programs. */
LEFT_OUT(APP_SURPLUS, "apps_beyond_limit", "instrumented programs, beyond the limit or for want of descriptors")
LEFT_OUT(APP_UNATTACHED, "apps_not_attached",
	 "instrumented programs whose memory could not be opened, or that had 7 collectors")
LEFT_OUT(APP_STARTS, "app_starts", "beginnings of instrumented programs, which were attached too late")
LEFT_OUT(APP_ENDS, "app_ends", "instrumented programs' last moments, which there was no time to read")
LEFT_OUT(APP_STRAYS, "app_strays", "sections and other events of a thread that its program did not have")
LEFT_OUT(APP_DEPTH, "app_deep_sections", "sections nested more than 128 deep")
LEFT_OUT(APP_NAMES, "app_long_names", "ends of programs' names and texts, past 255 bytes")
LEFT_OUT(APP_VALUES, "app_variables", "variables of markers, past 16 each")
LEFT_OUT(APP_FLOWS, "app_open_flows", "arrows of programs' flows, beyond 262,144 open ones")
LEFT_OUT(SECTION_NAMES, "section_names", "the names of sections that are summed as [other], past 10,000 names")
LEFT_OUT(SECTION_COUNTERS, "section_counters", "readings of counters, past 64 counters for a section's name")

/* Rows for reading traces, polling and reports. */
LEFT_OUT(POLLS, "polls", "readings of polled counters that the recorder was too late for")
LEFT_OUT(LATE_EVENTS, "late_events", "the true times of events that are too far out of order in the file")
LEFT_OUT(UNKNOWN_RECORDS, "unknown_records", "records of kinds that schedscope does not read")
LEFT_OUT(UNKNOWN_FIELDS, "unknown_fields", "fields of events that schedscope does not read")
LEFT_OUT(LONG_NAMES, "long_names", "the ends of names and command lines that are too long to read")
LEFT_OUT(POD_NAMES, "pod_names", "the names of pods and containers, past 32,768")
LEFT_OUT(EARLY_EVENTS, "early_events", "events from before the time from which the file holds every CPU")
LEFT_OUT(EARLY_COUNTERS, "early_counters", "polled counters that come too far ahead of the scheduler's events in the file")
LEFT_OUT(LONG_CHAINS, "long_chains", "the far ends of chains of wakers, past 256 in a sum or 16 in a list")
LEFT_OUT(OLD_STATES, "old_states", "the early parts of chains of wakers that reach back further than states are kept")
LEFT_OUT(PATH_SEGMENTS, "path_segments", "short segments of a path, which are joined past 32,768; the totals stay exact")
LEFT_OUT(PATH_NAMES, "path_names", "the names in segments that a path's totals sum as [other], past 4,096 names")
LEFT_OUT(DIFF_SECTIONS, "diff_sections", "calls of sections that are not compared, past 10,000 pairs of a section and a thread's name")
LEFT_OUT(OLD_STACKS, "old_stacks", "the early stacks of waits and sleeps that reach back further than stacks are kept")

/* Rows for the stacks. A stack that is merely incomplete says so itself, and has no row. */
LEFT_OUT(STACK_READS_TIMED_OUT, "stack_reads_timed_out",
	 "files and processes that stacks needed, and that did not answer in time")
LEFT_OUT(STACK_READS_SKIPPED, "stack_reads_skipped",
	 "reads for stacks that were not tried, since earlier ones hung or no thread could start")
LEFT_OUT(STACK_TABLES_TOO_LARGE, "stack_tables_too_large",
	 "symbol or unwind tables above 256 MiB, and lists of mappings or a JIT's names above 32 MiB")
LEFT_OUT(UNTRUSTED_PERF_MAPS, "untrusted_perf_maps", "perf maps and jitdump files that another user owns or may write")
LEFT_OUT(JITDUMPS, "jitdumps", "jitdump files that are damaged, or of an unknown version")
LEFT_OUT(JIT_ADDRESSES, "jit_addresses",
	 "the names of generated code whose address had several functions at about that time, or that had to wait behind 65,536 others")
LEFT_OUT(NODE_NAMES, "node_names",
	 "JavaScript names, in processes of Node not started with --perf-basic-prof --interpreted-frames-native-stack")
LEFT_OUT(INTERPRETED_NAMES, "interpreted_names",
	 "the names of interpreted JavaScript, in processes of Node not started with --interpreted-frames-native-stack")
LEFT_OUT(DOTNET_NAMES, "dotnet_names", "the names of .NET code, in processes not started with DOTNET_PerfMapEnabled=1")
LEFT_OUT(JVM_NAMES, "jvm_names",
	 "Java names, in JVMs that could not be read and were not started with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit")
LEFT_OUT(ERLANG_NAMES, "erlang_names", "Erlang names, in processes not started with +JPperf true")
LEFT_OUT(RUBY_NAMES, "ruby_names", "the names of compiled Ruby, in processes not started with --yjit-perf")
LEFT_OUT(PHP_NAMES, "php_names", "the names of compiled PHP, in processes not started with -d opcache.jit_debug=16")
LEFT_OUT(JIT_NAMES, "jit_names", "the names of generated code, in processes that wrote no /tmp/perf-PID.map and no jitdump file")
LEFT_OUT(UNTRUSTED_DEBUG_FILES, "untrusted_debug_files", "debug files that another user owns or may write")
LEFT_OUT(GO_PROGRAMS, "go_programs",
	 "the Go names and lines of programs from before Go 1.18, or whose table of functions is of an unknown kind")
LEFT_OUT(SOURCE_LINES, "source_lines", "the source lines of files whose debug sections are too large or unreadable")
LEFT_OUT(LATE_DEBUG_FILES, "late_debug_files", "answers of debuginfod that failed, or came after the first stacks that needed them")
LEFT_OUT(FUNCTION_NAME_ENDS, "function_name_ends", "the ends of function names that reach 1,024 bytes")
LEFT_OUT(UNKNOWN_JVMS, "unknown_jvms", "the Java frames of JVMs other than HotSpot 17 and 21 on x86-64")
LEFT_OUT(JAVA_NAMES, "java_names", "names of Java frames whose code or process had gone before it could be read")
LEFT_OUT(MAPPING_REPORTS, "mapping_reports",
	 "reports of mappings and processes, for want of room, so that frames of that time can be misnamed")
LEFT_OUT(UNSAMPLED_CPUS, "unsampled_cpus", "intervals of up to a second in which an online CPU was not sampled")
LEFT_OUT(KERNEL_FRAMES, "kernel_frames", "kernel parts of stacks, which the kernel did not give")
LEFT_OUT(LATE_STACKS, "late_stacks", "stacks of blocks that were unwound too late to be matched with their block")
LEFT_OUT(LAST_PASSES, "last_passes", "passes for the stacks of threads still blocked at the end, which failed")
LEFT_OUT(PYTHON_VERSIONS, "python_versions", "the Python frames of processes that run another version than CPython 3.8 to 3.14")
LEFT_OUT(PYTHON_FREE_THREADED, "python_free_threaded", "the Python frames of processes that run a free-threaded build")
LEFT_OUT(PYTHON_STACKS, "python_stacks", "Python frames of stacks taken before their interpreter was found, or while its memory could not be read")
LEFT_OUT(PYTHON_LINES, "python_lines", "the lines of Python frames, past 6 KiB of a line table or in memory that could not be read")
LEFT_OUT(PROFILE_STACKS, "profile_stacks", "stacks that a full profile shows only as [profile is full]")

/* These concern a window and its outputs. Files that hold every event say nothing of them. */
LEFT_OUT(SHORT_SNAPSHOTS, "short_snapshots", "the start or the aftermath of snapshots, for want of --memory")
LEFT_OUT(EVICTED_APP_EVENTS, "evicted_app_events", "programs' oldest events, beyond their share of --memory")
LEFT_OUT(TRIGGER_HITS, "firings", "firings in a trigger's cooldown, or past its 16 in a snapshot")
LEFT_OUT(REFUSED_TRIGGERS, "refused_triggers", "requests for a snapshot from users other than root and --group")
LEFT_OUT(CGROUP_WAITS, "cgroup_waits", "the cgroups of waits that the metrics sum as 'other', beyond --max-cgroups")
LEFT_OUT(CGROUP_DELAYS, "cgroup_delays", "the cgroups of delays that the metrics sum as 'other', beyond --max-cgroups")
LEFT_OUT(CGROUP_PAIRS, "cgroup_pairs", "culprits that the metrics sum as 'other' or leave out, beyond 5 for each of --max-cgroups")
LEFT_OUT(WRITES, "writes", "files, or the rest of them, that the disk did not take")
LEFT_OUT(CONNECTIONS, "connections", "HTTP connections that were closed for being slow")
LEFT_OUT(LOG_LINES, "log_lines", "messages that standard error did not take in time")
