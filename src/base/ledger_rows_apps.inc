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
LEFT_OUT(SECTION_NAMES, "section_names", "names of sections, which past 10,000 names are summed as [other]")
LEFT_OUT(SECTION_COUNTERS, "section_counters", "readings of counters, past 64 counters for a section's name")
