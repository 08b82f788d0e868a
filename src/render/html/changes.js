// What changed between two traces: the list, and the differential flame graph.
import { advice, causeTag, familyOf } from './causes.js';
import { counted, disclosure, duration, el, section } from './dom.js';
import { openCommand, stackView } from './findings.js';
import { FlameGraph } from './flame_graph.js';

const signed = (ns) => `${ns < 0 ? '\u2212' : '+'}${duration(Math.abs(ns))}`;
const trend = (ns) => (ns < 0 ? '\u25bc' : '\u25b2');

function beforeAndAfter({ before_ns: before, after_ns: after, cause, per }) {
  const row = (name, ns) => el('li', el('b', name),
    el('.meter', el(`.${familyOf(cause)}`, { style: `width:${100 * ns / Math.max(before, after, 1)}%` })),
    el('span', ns ? `${duration(ns)} a ${per}` : 'none'));
  return el('ul.sides', row('Before', before), row('After', after));
}

function changeView(change, index) {
  const difference = change.after_ns - change.before_ns;
  const tags = el('span.tags', change.idle && el('span.tag', 'idle'),
    el('span.tag', `${trend(difference)} ${signed(difference)}`), causeTag(change.cause));
  const place = change.stack && el('code.place', change.stack.line);
  const view = disclosure('.finding', [el('span.title', el('b', `${index + 1}. `), change.text, place), tags], () => [
    beforeAndAfter(change),
    stackView(change.stack, change.cause === 'running' ? 'most of the difference is in' : 'in'),
    change.reasons.map((reason) => el('p', reason)),
    difference > 0 && !['running', 'section'].includes(change.cause) &&
      [el('h3', 'What to do'), el('p.advice', advice(change))],
    openCommand(change.open),
  ]);
  view.open = index === 0;
  return view;
}

export function changesSection({ changes, hidden_changes: hidden, doubts }) {
  const rest = hidden ? `Not listed: ${counted(hidden, 'smaller change')}.`
    : `Nothing${changes.length ? ' else' : ''} changed by more than it varies within a recording.`;
  return section('changes', 'Changes', changes.map(changeView), [rest, ...doubts].map((text) => el('p.hint', text)));
}

// Returns a frame's change beyond noise, as a part of its larger side.
function strength([before, after, changedFrom, changedTo, variance]) {
  const change = changedTo - changedFrom, deviation = 1000 * Math.sqrt(variance);
  return Math.abs(change) > 3 * deviation ? change / Math.max(before, after, 1) : 0;
}

function differenceClass({ sums }) {
  const part = strength(sums);
  return Math.abs(part) < 0.1 ? 'same' : `${part > 0 ? 'more' : 'less'}${Math.abs(part) < 0.5 ? 1 : 2}`;
}

export function differenceSection({ flame_graph: graph }) {
  const key = (look, text) => el('span', el(`i.swatch.${look}`), text);
  return graph && section('flames', 'Differential flame graph',
    el('p.hint', 'All that the threads did, apart from idling, for each second. A frame is as wide as its time in ',
      'both traces together. Only what is part of a change beyond noise is marked.'),
    el('.legend', key('more2', `${trend(1)} more`), key('less2', `${trend(-1)} less`),
      key('same', 'little change, or noise')),
    new FlameGraph(graph, {
      label: (frame) => (differenceClass(frame) === 'same' ? '' : `${trend(strength(frame.sums))} `) + frame.name,
      classes: (frame) => (frame.kind === 'kernel' ? 'kernel.' : '') + differenceClass(frame),
      amount: ([before, after]) =>
        `${duration(before)} a second before, ${duration(after)} after (${signed(after - before)})`,
    }).element);
}
