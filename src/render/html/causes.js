// How each cause is drawn, and what to do about it. docs/causes.md says the same at more length.
import { el } from './dom.js';

// Causes of one family share a colour and a pattern.
const FAMILIES = {
  run: ['running'],
  cpu: ['runnable', 'contention', 'realtime', 'throttled', 'irq', 'steal', 'wake-from-idle', 'timer-late'],
  lock: ['lock', 'condition', 'spin', 'stopped'],
  disk: ['io', 'page-fault', 'memory'],
  peer: ['socket', 'pipe', 'child', 'thread', 'interrupt'],
  rest: ['timer', 'asleep'],
  none: ['idle', 'unborn'],
};

const ADVICE = {
  'running': 'The thread was busy with its own work, and answered nobody meanwhile. Split that work up, or move it ' +
    'to another thread. Record with -g to see the code.',
  'spin': 'The thread spun on a CPU. Treat that as a lock: hold it for less time, or use fewer threads.',
  'contention': "Other ordinary threads held the CPU. If another CPU was idle, widen the thread's affinity or " +
    'cpuset. Otherwise move the culprit, raise its nice value, lower its cpu.weight, or run fewer threads.',
  'realtime': 'A real-time or deadline thread held the CPU, so nice values do not help. Move one of the two to ' +
    'another CPU, or change a policy with chrt.',
  'throttled': 'A limit on CPU time was used up. Raise cpu.max (in Kubernetes, the CPU limit), the deadline budget ' +
    'or kernel.sched_rt_runtime_us; or run fewer threads at once.',
  'irq': 'Interrupt handlers took the CPU. Record with -e irq to name them. Steer them elsewhere with ' +
    '/proc/irq/N/smp_affinity or RPS, or move the thread.',
  'steal': "The hypervisor ran something else. Check the host's load.",
  'wake-from-idle': "The CPU was idle, and slow to wake. In a virtual machine this includes the host's delay. " +
    'Record with -e power to see the idle state, and disable deep ones.',
  'lock': "The culprits say what the lock's holders did. Take that out of the critical section.",
  'condition': 'If the thread only had no work, do nothing. Otherwise the culprits say what it was waiting for.',
  'io': 'Read, write or sync less often. If the disk served others meanwhile, slow them with io.max, or use ' +
    'another disk.',
  'page-fault': 'Pages of a mapped file had to be read. Read the file ahead, or give the page cache more room.',
  'socket': 'For a local peer, the culprits say what it did. For a remote one, record there. For a full listen ' +
    'queue, accept sooner or raise the backlog.',
  'pipe': 'The first culprit is the slowest stage of the pipeline. Speed that one up.',
  'child': 'The culprits say what the child process, or the joined thread, did.',
  'memory': 'The thread met memory.high, too many dirty pages, swap or reclaim. Raise that limit, or use less.',
  'timer': "The thread asked for this sleep. Shorten it if others wait meanwhile. In an event loop, use the loop's " +
    'own timers.',
  'timer-late': 'A timer fired late. The culprits are the interrupts and the steal time on its CPU.',
  'stopped': 'A signal, a debugger or the freezer stopped the process. Find who did that.',
  'thread': 'Only the waker is known. To learn more, lower --min-block, or record with --stacks offcpu.',
  'interrupt': 'An interrupt ended the sleep. To learn more, lower --min-block, or record with --stacks offcpu.',
  'unknown': 'The trace says too little about this time. The notes at the end name the flag that would tell.',
  'priority-inversion': "The lock's holder was kept from its CPU by a thread that the waiter outranks or equals. " +
    "Make the mutex PTHREAD_PRIO_INHERIT, or raise the holder's priority.",
  'lock-convoy': 'Do not block while holding the lock, split it, or use fewer threads.',
  'pool': 'Any further job had to wait for a free thread. Make the pool larger, or its jobs shorter.',
};

export function familyOf(cause) {
  return Object.keys(FAMILIES).find((family) => FAMILIES[family].includes(cause)) ?? 'unknown';
}

export const swatch = (cause) => el(`i.swatch.${familyOf(cause)}`);
export const causeTag = (cause) => el('span.tag', swatch(cause), cause);

export function advice({ cause, pattern, idle }) {
  if (idle) return 'Nothing, unless the thread should have had work. It seems only to have had nothing to do.';
  return pattern === 'lock-convoy' ? `${ADVICE[cause]} ${ADVICE[pattern]}` : ADVICE[pattern ?? cause];
}
