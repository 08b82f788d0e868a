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
LEFT_OUT(OLD_TURNS, "old_turns", "the culprits of waits that began before the turns that a report keeps")
LEFT_OUT(OLD_ACTIVITIES, "old_activities", "handlers and calls in waits that began before those that a report keeps")
#include "base/ledger_rows_apps.inc"
#include "base/ledger_rows_reader.inc"
#include "base/ledger_rows_stacks.inc"

/* These concern a window and its outputs. Files that hold every event say nothing of them. */
LEFT_OUT(SHORT_SNAPSHOTS, "short_snapshots", "the start or the aftermath of snapshots, for want of --memory")
LEFT_OUT(EVICTED_APP_EVENTS, "evicted_app_events", "programs' oldest events, beyond their share of --memory")
LEFT_OUT(FIRINGS, "firings", "firings in a trigger's cooldown, or past its 16 in a snapshot")
LEFT_OUT(REFUSED_TRIGGERS, "refused_triggers", "requests for a snapshot from users other than root and --group")
LEFT_OUT(CGROUP_WAITS, "cgroup_waits", "the cgroups of waits that the metrics sum as 'other', beyond --max-cgroups")
LEFT_OUT(WRITES, "writes", "files, or the rest of them, that the disk did not take")
LEFT_OUT(CONNECTIONS, "connections", "HTTP connections that were closed for being slow")
LEFT_OUT(LOG_LINES, "log_lines", "messages that standard error did not take in time")
