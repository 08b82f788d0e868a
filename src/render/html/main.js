// Puts the page together. The build joins the modules into one script, so their top-level names must differ.
import { budgetsSection } from './budgets.js';
import { changesSection, differenceSection } from './changes.js';
import { counted, data, duration, el, moment, section } from './dom.js';
import { findingsSection } from './findings.js';
import { flameGraphsSection } from './flame_graph.js';
import { heatMapSection } from './heat_map.js';
import { pathSection } from './path.js';

function traceLine({ trace, role }) {
  const facts = [
    trace.host !== '(none)' && trace.host,
    trace.start && `begins ${trace.start.replace(/T(.{8})\.\d*/, ' $1 ').replace('Z', 'UTC')}`,
    duration(trace.ns) + (trace.from ? ` from ${moment(trace.from, 1e6, trace)}` : ''),
    trace.cpus && counted(trace.cpus, 'CPU'),
    trace.filtered && 'chosen threads only',
  ];
  return el('p.facts', role && `${role}: `, el('b', trace.path),
    facts.filter(Boolean).map((fact) => ` \u00b7 ${fact}`));
}

function header(verdict, inputs, sections) {
  const link = (part) => el('a', { href: `#${part.id}` }, part.querySelector('h2').textContent);
  const isIncomplete = inputs.some(({ trace }) => trace.lossy || trace.truncated || trace.missing_ns);
  return el('header', inputs.map(traceLine), data.lead && el('p', data.lead), el('h1', verdict),
    isIncomplete && el('p.warning', el('b', 'Warning: '), 'a part of the recording is missing. See ',
      el('a', { href: '#notes' }, 'the losses'), '.'),
    el('nav', sections.map(link)));
}

function notesOf({ trace, role, notes }) {
  const all = trace.truncated ? ['Warning: the file is cut short, so its end is missing.', ...notes] : notes;
  return [role && el('h3', role),
    all.length ? el('ul', all.map((note) => el('li', note))) : el('p', 'Nothing was lost.')];
}

// An input has a trace and its notes. In a comparison it also has a role.
function showPage(verdict, inputs, parts) {
  const sections = [...parts.filter(Boolean), section('notes', 'Losses and limits', inputs.map(notesOf))];
  document.title = `${inputs.map(({ trace }) => trace.path).join(' and ')} - schedscope`;
  document.body.append(header(verdict, inputs, sections), el('main', sections),
    el('footer', `schedscope ${data.version}`));
}

if (data.before) {
  showPage(data.changes.length ? `${data.changes[0].text}.` : 'Nothing changed beyond noise.',
    [{ trace: data.before, notes: data.before_notes, role: 'Before' }, { ...data, role: 'After' }],
    [changesSection(data), differenceSection(data)]);
} else {
  showPage(data.verdict, [data],
    [budgetsSection, findingsSection, pathSection, heatMapSection, flameGraphsSection].map((make) => make(data)));
}
