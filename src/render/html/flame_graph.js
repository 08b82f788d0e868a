// Flame graphs with callers on top, which can be zoomed and searched.
import { button, count, data, duration, el, onWidth, percent, section, sum, widget } from './dom.js';

const FRAME_HEIGHT = 19, LEAST_FRAME_WIDTH = 2;
const FRAME_KINDS = ['user', 'kernel', 'remark'];
const FLAME_HINT = 'Click a frame to zoom to it. With the keyboard: arrows, Enter to zoom, and Escape.';

// Returns the frames, parents first. Each has its children in the order of their names, and its start.
function layOut(nodes) {
  const frames = [];
  for (const [parentIndex, name, kind, ...sums] of nodes) {
    const parent = frames[parentIndex], width = sums[0] + (sums[1] ?? 0), depth = parent ? parent.depth + 1 : 0;
    const frame = { name: data.names[name], kind: FRAME_KINDS[kind], sums, width, parent, depth };
    frames.push(Object.assign(frame, { start: 0, children: [] }));
    parent?.children.push(frame);
  }
  for (const frame of frames) {
    let { start } = frame;
    for (const child of frame.children.sort((a, b) => (a.name > b.name) - (a.name < b.name))) {
      child.start = start;
      start += child.width;
    }
  }
  return frames;
}

// What is not a regular expression, such as "operator(", is looked for as it is.
function matcherOf(query) {
  try {
    const pattern = new RegExp(query, 'i');
    return (name) => name.includes(query) || pattern.test(name);
  } catch {
    return (name) => name.includes(query);
  }
}

// `look` has three functions of a frame: its `label`, its `classes`, and the words for its `amount` of the root's.
export class FlameGraph {
  constructor(graph, look) {
    const frames = layOut(graph.nodes), [root] = frames;
    Object.assign(this, { frames, root, look, focus: root, chosen: root, boxes: new Map() });
    Object.assign(this, widget('.frames', `A flame graph. ${FLAME_HINT}`, {
      ArrowUp: () => this.go(this.chosen.parent),
      ArrowDown: () => this.go([...this.chosen.children].sort((a, b) => b.width - a.width)[0]),
      ArrowLeft: () => this.go(this.neighbour(-1)),
      ArrowRight: () => this.go(this.neighbour(1)),
      Enter: () => this.zoom(this.chosen),
      Escape: () => this.zoom(root),
    }));
    this.readout.textContent = FLAME_HINT;
    this.matched = el('span.extent', { 'aria-live': 'polite' });
    this.input = el('input', { type: 'search', placeholder: 'Search', 'aria-label': 'Search the frames' });
    this.input.addEventListener('input', () => this.search(this.input.value));
    this.area.addEventListener('pointermove', (event) => this.choose(this.frameAt(event)));
    this.area.addEventListener('click', (event) => this.zoom(this.frameAt(event) ?? this.focus));
    onWidth(this.area, () => this.draw());
    const tools = el('.tools', this.input, button('Reset', () => this.zoom(root)), this.matched);
    const hidden = graph.hidden && el('p.hint',
      `${count(graph.hidden)} frames of ${duration(graph.hidden_ns)} or less are neither drawn nor searched.`);
    this.element = el('.flame-graph', tools, this.area, this.readout, hidden);
  }

  frameAt(event) {
    return [...this.boxes].find(([, box]) => box === event.target)?.[0];
  }

  neighbour(way) {
    const row = [...this.boxes.keys()].filter((frame) => frame.depth === this.chosen.depth);
    return row[row.indexOf(this.chosen) + way];
  }

  // A frame that is too narrow to be drawn is reached by zooming to its caller.
  go(frame) {
    if (frame && !this.boxes.has(frame)) this.zoom(frame.width < frame.parent.width / 100 ? frame : frame.parent);
    this.choose(frame);
    this.boxes.get(this.chosen)?.scrollIntoView({ block: 'nearest' });
  }

  choose(frame) {
    if (!frame) return;
    this.boxes.get(this.chosen)?.classList.remove('chosen');
    this.boxes.get(frame)?.classList.add('chosen');
    this.chosen = frame;
    this.readout.replaceChildren(el('b', frame.name), frame.kind === 'kernel' ? ' (kernel)' : '',
      `: ${this.look.amount(frame.sums, this.root.sums)}`);
  }

  zoom(frame) {
    this.focus = frame;
    this.draw();
    this.choose(frame);
  }

  // A match inside another is not counted again.
  search(query) {
    const matches = matcherOf(query), outermost = [];
    for (const frame of this.frames) {
      frame.isMatch = Boolean(query && frame.parent) && matches(frame.name);
      frame.isInMatch = frame.isMatch || frame.parent?.isInMatch;
      if (frame.isMatch && !frame.parent.isInMatch) outermost.push(frame);
    }
    const sums = this.root.sums.map((_, i) => sum(outermost.map((frame) => frame.sums[i])));
    const answer = outermost.length ? `Matches: ${this.look.amount(sums, this.root.sums)}` : 'No match';
    this.matched.textContent = query && answer;
    this.area.classList.toggle('searching', Boolean(query));
    this.draw();
  }

  addBox(frame, left, width) {
    const box = el(`.frame.${this.look.classes(frame)}`, width > 24 && this.look.label(frame),
      { style: `left:${left}px;width:${width}px;top:${frame.depth * FRAME_HEIGHT}px` });
    box.classList.toggle('match', Boolean(frame.isMatch));
    box.classList.toggle('outer', frame.depth < this.focus.depth);
    this.boxes.set(frame, box);
  }

  draw() {
    const { focus } = this, width = this.area.clientWidth, scale = width / (focus.width || 1), queue = [focus];
    this.boxes.clear();
    for (let frame = focus.parent; frame; frame = frame.parent) this.addBox(frame, 0, width);
    for (const frame of queue) {
      this.addBox(frame, (frame.start - focus.start) * scale, frame.width * scale);
      queue.push(...frame.children.filter((child) => child.width * scale >= LEAST_FRAME_WIDTH));
    }
    const height = `${(queue.at(-1).depth + 1) * FRAME_HEIGHT}px`;
    this.area.replaceChildren(el('', { style: `height:${height}` }, [...this.boxes.values()]));
  }
}

const GRAPHS = {
  not_idle: ['Off CPU', 'cool', 'Where threads slept, without the waits in which they had nothing to do.'],
  off_cpu: ['Off CPU, with idle', 'cool', 'Where threads slept, for any reason.'],
  on_cpu: ['On CPU', 'warm', 'Where threads ran, from samples.'],
};

function graphPanel(graph, [, palette, hint]) {
  const tint = (name) => [...name].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 997, 0) % 3;
  return [el('p.hint', `${hint} Callers are on top, and the kernel's frames are in italics.`), new FlameGraph(graph, {
    label: (frame) => frame.name,
    classes: (frame) => `${frame.kind}.${palette}${tint(frame.name)}`,
    amount: ([ns], [whole]) => `${duration(ns)}, ${percent(ns, whole)} of all`,
  }).element];
}

export function flameGraphsSection({ flame_graphs: graphs }) {
  const keys = Object.keys(GRAPHS).filter((key) => graphs[key]), panel = el('');
  const lacking = [!graphs.on_cpu && 'cpu', !graphs.off_cpu && 'offcpu'].filter(Boolean);
  const tabs = keys.map((key) => button(GRAPHS[key][0], () => select(key)));
  function select(chosen) {
    keys.forEach((key, i) => tabs[i].setAttribute('aria-pressed', key === chosen));
    panel.replaceChildren(...graphPanel(graphs[chosen], GRAPHS[chosen]));
  }
  if (keys.length) select(keys[0] === 'off_cpu' && graphs.on_cpu ? 'on_cpu' : keys[0]);
  return section('flames', 'Flame graphs', keys.length && [el('.tabs', tabs), panel],
    lacking.length && el('p.hint', `There are no ${lacking.join(' or ')} stacks of these threads. Record them with `,
      el('code', `--stacks ${lacking.join(',')}`), '.'));
}
