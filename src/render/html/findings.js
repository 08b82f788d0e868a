// The list of findings. Each opens to its culprits, its stacks, advice and its worst case.
import { advice, causeTag, familyOf } from './causes.js';
import { count, counted, data, disclosure, duration, el, percent, section } from './dom.js';
import { Timeline } from './timeline.js';

const STACK_ROLES = { holder: 'ran meanwhile in', waiter: 'had slept in', waker: 'woke it from' };

// Shows the frames that matter, and opens to all of them.
export function stackView(stack, lead = 'in') {
  const frame = ([name, file, line]) =>
    el('li', data.names[name], ' ', el('small', data.names[file], line && `:${line}`));
  return stack && disclosure('.stack', el('span', `${lead} `, el('code', stack.line)), () => el('ol',
    stack.frames.map(frame), stack.hidden && el('li', `${count(stack.hidden)} more, for which there is no room`)));
}

export const openCommand = (command) => command && el('p.hint', 'In the Perfetto UI: ', el('code.command', command));

function culpritRow(finding, { ns, is_share: isShare, cause }, ...description) {
  return el('li', el('b', percent(ns, finding.ns)),
    el('.meter', { 'aria-hidden': true }, el(`.${familyOf(cause)}`, { style: `width:${100 * ns / finding.ns}%` })),
    el('span.amount', isShare ? '' : duration(ns)), el('.what', description));
}

function culpritList(finding) {
  const { culprits, other_ns: ns, other_culprits: others } = finding;
  const row = (culprit) => culpritRow(finding, culprit, culprit.text,
    stackView(culprit.stack, culprit.is_sampled ? 'most of its samples are in' : 'in'));
  return culprits.length + others > 0 && [el('h3', 'Where that time went'), el('ul.culprits', culprits.map(row),
    ns >= finding.ns / 200 && culpritRow(finding, { ns, is_share: culprits[0]?.is_share }, counted(others, 'other')))];
}

function spanOf(origin, lane, [start, ns, ...rest]) {
  const times = { from: origin + start, to: origin + start + ns };
  if (rest.length === 3) return { ...times, text: data.names[rest[0]], cause: data.names[rest[1]], waker: rest[2] };
  const [spans, running] = rest, verb = lane.thread ? 'running' : 'busy';
  return { ...times, text: `${count(spans)} short spans, ${verb} for ${percent(running, ns)}`, filled: running / ns };
}

function laneOf(timeline, lane) {
  const spans = lane.spans.map((span) => spanOf(timeline.from, lane, span));
  if (!lane.thread) spans.forEach((span, i) => Object.assign(span, { isShaded: i % 2 === 1 }));
  if (lane.kept_from > timeline.from) {
    spans.unshift({ from: timeline.from, to: lane.kept_from, text: 'too long ago to be kept', cause: 'unknown' });
  }
  return { name: lane.thread ?? `CPU ${lane.cpu}`, spans };
}

function worstTimeline({ timeline, lacks_room: lacksRoom }) {
  if (!timeline) {
    return el('p.hint', lacksRoom ? 'The page has no room for its timeline.' : 'Its timeline is no longer kept.');
  }
  const lanes = timeline.lanes.map((lane) => laneOf(timeline, lane));
  const mark = { from: timeline.wait_from, to: timeline.wait_to };
  const hasWakers = lanes.some(({ spans }) => spans.some((span) => span.waker >= 0));
  const hidden = [timeline.hidden_threads && counted(timeline.hidden_threads, 'more thread'),
    timeline.hidden_cpus && counted(timeline.hidden_cpus, 'more CPU')].filter(Boolean).join(' and ');
  return [new Timeline({ ...timeline, lanes, mark }, 'The timeline of the worst case').element,
    el('p.hint', 'The worst case lies between the dashed lines.',
      hasWakers && ' Arrows lead from wakers to the woken; it waited for the bold ones.',
      hidden && ` Not drawn: ${hidden}, with less part in it.`)];
}

function findingContent(finding) {
  return [
    stackView(finding.stack),
    culpritList(finding),
    el('h3', 'What to do'),
    el('p.advice', advice(finding)),
    el('h3', 'The worst case'),
    el('p', finding.worst.join(' ')),
    finding.stacks.map(({ role, thread, stack }) => stackView(stack, `${thread} ${STACK_ROLES[role]}`)),
    worstTimeline(finding),
    openCommand(finding.open),
  ];
}

function findingView(finding, index) {
  const tags = el('span.tags', finding.idle && el('span.tag', 'idle'), causeTag(finding.cause));
  const place = finding.stack && el('code.place', finding.stack.line);
  const view = disclosure('.finding', [el('span.title', el('b', `${index + 1}. `), finding.text, ' ', place), tags],
    () => findingContent(finding));
  view.open = index === 0;
  return view;
}

export function findingsSection(page) {
  const unlisted = [
    page.hidden_findings && `${counted(page.hidden_findings, 'more finding')} (${duration(page.hidden_ns)})`,
    page.hidden_idle_ns && `idle waits (${duration(page.hidden_idle_ns)})`,
    page.minor_ns && `waits too short and too few to matter (${duration(page.minor_ns)})`,
  ].filter(Boolean);
  return section('findings', 'Findings', page.findings.map(findingView), !page.findings.length && el('p', 'None.'),
    unlisted.length && el('p.hint', `Not listed: ${unlisted.join('; ')}. `,
      el('code', 'schedscope report why --all --min 0'), ' lists them.'));
}
