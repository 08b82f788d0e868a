// Bars that say where time went.
import { familyOf, swatch } from './causes.js';
import { count, counted, disclosure, duration, el, percent, section, sum } from './dom.js';

const PROCESSES_AT_FIRST = 5;

// Takes the time of each cause, and the part of the room to fill. The words below the bar say all that it does.
function causeBar(causes, length) {
  const parts = Object.entries(causes).sort((a, b) => b[1] - a[1]), whole = sum(Object.values(causes));
  const segment = ([cause, ns]) => el(`.${familyOf(cause)}`, {
    style: `flex-grow:${1000 * ns / whole}`,
    title: `${cause}: ${duration(ns)}`,
  });
  const words = ([cause, ns]) => el('span', swatch(cause), `${cause} `, el('b', percent(ns, whole)));
  const visible = parts.filter(([, ns]) => ns >= whole / 200);
  return [el('.bar', { 'aria-hidden': true, 'style': `width:${100 * length}%` }, visible.map(segment)),
    el('.legend', visible.map(words))];
}

export function budgetRow(name, detail, causes, length = 1, remark = null) {
  return el('.budget', el('.budget-name', el('b', name), el('small', detail)),
    el('', causeBar(causes, length), remark));
}

const notIdle = (process) => sum(Object.values(process.causes));
const knownTime = (process) => notIdle(process) - (process.causes.unknown ?? 0);

function processRow(process) {
  const name = process.pid ? `${process.name} ${process.pid}` : `${process.name} (several)`;
  if (!notIdle(process)) return budgetRow(name, duration(process.idle_ns), { idle: process.idle_ns });
  const idle = process.idle_ns ? `, and ${duration(process.idle_ns)} idle` : '';
  return budgetRow(name, duration(notIdle(process)) + idle, process.causes);
}

export function budgetsSection({ processes, hidden_processes: hidden }) {
  const busiest = Math.max(...processes.map(knownTime));
  const matters = (process, i) => i === 0 || knownTime(process) >= busiest / 20;
  const first = processes.filter(matters).slice(0, PROCESSES_AT_FIRST);
  const rest = processes.filter((process) => !first.includes(process));
  const unlisted = hidden && el('p.hint', `${count(hidden)} less busy ones are left out.`);
  return section('time', 'Where the time went',
    el('p.hint', "Each bar is the time of a process's threads, without the time in which they had nothing to do."),
    first.map(processRow),
    rest.length && disclosure('.more', counted(rest.length + hidden, 'more process', 'more processes'),
      () => [rest.map(processRow), unlisted]));
}
