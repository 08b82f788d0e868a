/* Rows for the stacks. A stack that is merely incomplete says so itself, and has no row. */
LEFT_OUT(STACK_READS_TIMED_OUT, "stack_reads_timed_out",
	 "files and processes that stacks needed, and that did not answer in time")
LEFT_OUT(STACK_READS_SKIPPED, "stack_reads_skipped",
	 "reads for stacks that were not tried, since earlier ones hung or no thread could start")
LEFT_OUT(STACK_TABLES_TOO_LARGE, "stack_tables_too_large",
	 "symbol or unwind tables above 256 MiB, and perf maps or lists of mappings above 32 MiB")
LEFT_OUT(UNTRUSTED_PERF_MAPS, "untrusted_perf_maps", "perf maps that another user owns or may write")
LEFT_OUT(UNTRUSTED_DEBUG_FILES, "untrusted_debug_files", "debug files that another user owns or may write")
LEFT_OUT(FUNCTION_NAME_ENDS, "function_name_ends", "the ends of function names that reach 1,024 bytes")
LEFT_OUT(MAPPING_REPORTS, "mapping_reports",
	 "reports of mappings and processes, for want of room, so that frames of that time can be misnamed")
LEFT_OUT(UNSAMPLED_CPUS, "unsampled_cpus", "stretches of up to a second in which an online CPU was not sampled")
LEFT_OUT(KERNEL_FRAMES, "kernel_frames", "kernel parts of stacks, which the kernel did not give")
LEFT_OUT(LATE_STACKS, "late_stacks", "stacks of blocks that were unwound too late to be matched with their block")
LEFT_OUT(LAST_PASSES, "last_passes", "passes for the stacks of threads still blocked at the end, which failed")
LEFT_OUT(PROFILE_STACKS, "profile_stacks", "stacks that a full profile shows only as [profile is full]")
