/* LEFT_OUT(NAME, key, what is counted). The words are shown as "Left out: WHAT: 3." */

/* A trace holds these as events of their own, and the model enters them. */
LEFT_OUT(EVENTS, "events", "scheduler events, for want of room")
LEFT_OUT(SWITCHES, "unreported_switches", "switches that the kernel did not report")
LEFT_OUT(TRACEPOINTS, "tracepoints", "tracepoints, for want of room or skipped by the kernel")
LEFT_OUT(STACKS, "stacks", "stacks, for want of room")
LEFT_OUT(APP_EVENTS, "app_events", "events that instrumented programs dropped")

/* From here on, a trace holds only the counts. */
LEFT_OUT(OTHER, "other", "things that only a later schedscope can name")
#include "base/ledger_rows_apps.inc"
#include "base/ledger_rows_reader.inc"
#include "base/ledger_rows_stacks.inc"
