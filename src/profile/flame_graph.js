// Zoom and search for a flame graph. It reads names only as text, from each frame's title.
'use strict';

const MARGIN = 10, CHARACTER_WIDTH = 7.3;
const byId = (id) => document.getElementById(id);
const allFrames = [...byId('frames').children].map((group) => ({
  group,
  name: group.querySelector('title').textContent.replace(/\n.*$/, ''),
  box: group.querySelector('rect'),
  label: group.querySelector('text'),
  start: Number(group.dataset.start),
  end: Number(group.dataset.start) + Number(group.dataset.weight),
  depth: Number(group.dataset.depth),
}));
const root = allFrames.find((frame) => frame.depth === 0);
let focused = root;

function draw() {
  const scale = (document.documentElement.clientWidth - 2 * MARGIN) / (focused.end - focused.start || 1);
  for (const frame of allFrames) {
    const start = Math.max(frame.start, focused.start), width = (Math.min(frame.end, focused.end) - start) * scale;
    frame.group.style.display = width > 0.2 ? '' : 'none';
    if (width <= 0.2) continue;
    const x = MARGIN + (start - focused.start) * scale, room = Math.floor((width - 6) / CHARACTER_WIDTH);
    frame.group.classList.toggle('outer', frame.depth < focused.depth);
    frame.box.setAttribute('x', x);
    frame.box.setAttribute('width', width);
    frame.label.setAttribute('x', x + 3);
    const label = frame.name.length > room ? frame.name.slice(0, room - 2) + '..' : frame.name;
    frame.label.textContent = room < 3 ? '' : label;
  }
  byId('reset').style.display = focused === root ? 'none' : '';
}

// What is not a regular expression, such as "operator(", is looked for as it is.
function matcher(query) {
  try {
    const pattern = new RegExp(query, 'i');
    return (name) => name.includes(query) || pattern.test(name);
  } catch {
    return (name) => name.includes(query);
  }
}

function search(query) {
  const matches = query ? matcher(query) : () => false;
  let weight = 0, reached = 0;
  for (const frame of [...allFrames].sort((a, b) => a.start - b.start || a.depth - b.depth)) {
    if (frame.group.classList.toggle('match', frame !== root && matches(frame.name)) && frame.end > reached) {
      weight += frame.end - Math.max(frame.start, reached);
      reached = frame.end;
    }
  }
  byId('matched').textContent = query ? `${(100 * weight / (root.end || 1)).toFixed(1)}% matches` : '';
}

function zoom(frame) {
  focused = frame;
  draw();
}

for (const frame of allFrames) frame.group.addEventListener('click', () => zoom(frame));
byId('reset').addEventListener('click', () => zoom(root));
byId('search').addEventListener('input', (event) => search(event.target.value));
addEventListener('resize', draw);
addEventListener('keydown', (event) => {
  if (event.key === 'Escape') {
    search(byId('search').value = '');
    zoom(root);
  } else if (event.key === 'f' && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId('search').focus();
  }
});
draw();
