// The critical path: who was on it when, and what each name's threads did there.
import { budgetRow } from './budgets.js';
import { counted, data, duration, el, percent, section, sum } from './dom.js';
import { Timeline } from './timeline.js';

function pathLanes({ from, parts, hidden_parts: hidden, segments }) {
  const names = [...parts.map((part) => part.name), ...(hidden ? [counted(hidden, 'other name')] : [])];
  const lanes = names.map((name) => ({ name, spans: [] }));
  for (const [ns, lane, thread, causeName, isMixed] of segments) {
    const cause = data.names[causeName], text = `${data.names[thread]}, ${cause}`;
    lanes[lane].spans.push({ from, to: from + ns, cause, text: isMixed ? `short steps, chiefly ${text}` : text });
    from += ns;
  }
  return lanes;
}

export function pathSection({ path }) {
  if (!path) return null;
  const rest = path.ns - sum(path.parts.map((part) => part.ns));
  const share = (ns) => `${duration(ns)}, ${percent(ns, path.ns)} of the path`;
  const timeline = new Timeline({ from: path.from, to: path.from + path.ns, lanes: pathLanes(path) }, 'The path');
  return section('path', 'The critical path',
    el('p', path.text, path.is_cut && ' The path is cut off by the time that is covered.'),
    timeline.element,
    path.parts.map((part) => budgetRow(part.name, share(part.ns), part.causes, part.ns / path.parts[0].ns,
      el('p.hint', part.text))),
    path.hidden_parts && el('p.hint', `${counted(path.hidden_parts, 'other name')}: ${share(rest)}.`),
    el('p.hint', "A part's time is the most that it could save, since another path then takes over."));
}
