// Puts the page together. The build joins the modules into one script, so their top-level names must differ.
import { budgetsSection } from './budgets.js';
import { counted, data, duration, el, moment, section } from './dom.js';
import { findingsSection } from './findings.js';
import { flameGraphsSection } from './flame_graph.js';
import { heatMapSection } from './heat_map.js';

function traceLine(trace, lead) {
  const facts = [
    trace.host,
    trace.start && `begins ${trace.start.replace(/T(.{8})\.\d*/, ' $1 ').replace('Z', 'UTC')}`,
    duration(trace.ns) + (trace.from ? ` from ${moment(trace.from, 1e6, trace)}` : ''),
    trace.cpus && counted(trace.cpus, 'CPU'),
    trace.filtered && 'chosen threads only',
  ];
  return el('p.facts', lead, el('b', trace.path), facts.filter(Boolean).map((fact) => ` \u00b7 ${fact}`));
}

function header(traces, sections) {
  const link = (part) => el('a', { href: `#${part.id}` }, part.querySelector('h2').textContent);
  const isIncomplete = traces.some(([trace]) => trace.lossy || trace.truncated || trace.missing_ns);
  return el('header', traces.map(([trace, lead]) => traceLine(trace, lead)),
    data.lead && el('p', data.lead), el('h1', data.verdict),
    isIncomplete && el('p.warning', el('b', 'Warning: '), 'a part of the recording is missing. See ',
      el('a', { href: '#notes' }, 'the losses'), '.'),
    el('nav', sections.map(link)));
}

function notesSection(traces) {
  const cut = traces.filter(([trace]) => trace.truncated).map(([{ path }]) => `Warning: ${path} is cut short.`);
  const notes = [...cut, ...data.notes];
  return section('notes', 'Losses and limits',
    notes.length ? el('ul', notes.map((note) => el('li', note))) : el('p', 'Nothing was lost.'));
}

function showPage(traces, parts) {
  const sections = [...parts.filter(Boolean), notesSection(traces)];
  document.title = `${traces.map(([trace]) => trace.path).join(' and ')} - schedscope`;
  document.body.append(header(traces, sections), el('main', sections), el('footer', `schedscope ${data.version}`));
}

showPage([[data.trace]], [budgetsSection(data), findingsSection(data), heatMapSection(data), flameGraphsSection(data)]);
