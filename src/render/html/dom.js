// Making elements, and writing numbers as the text reports do. A string always becomes a text node.

export const data = JSON.parse(document.getElementById('data').textContent);

// Takes a tag with its classes, such as 'p.note', and then children and objects of attributes in any order.
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag || 'div');
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (typeof part === 'string' || part instanceof Node) element.append(part);
    else if (part) Object.entries(part).forEach(([name, value]) => element.setAttribute(name, value));
  }
  return element;
}

export function button(label, action, ...parts) {
  const element = el('button', { type: 'button' }, label, parts);
  element.addEventListener('click', action);
  return element;
}

export function section(id, title, ...children) {
  return el('section', { id, 'aria-labelledby': `${id}-title` }, el('h2', { id: `${id}-title` }, title), children);
}

// Returns a closed element whose content is made when it is first opened.
export function disclosure(selector, summary, makeContent) {
  const element = el(`details${selector}`, el('summary', summary));
  element.addEventListener('toggle', () => element.append(el('.content', makeContent())), { once: true });
  return element;
}

// Returns a drawing that takes the keys in `keys`, and says in `readout` what is pointed at.
export function widget(selector, label, keys) {
  const area = el(selector, { tabindex: 0, role: 'application', 'aria-label': label });
  area.addEventListener('keydown', (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
  return { area, readout: el('p.readout', { 'aria-live': 'polite' }) };
}

// Calls `draw` once the element has a width, and whenever that changes.
export function onWidth(element, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth === width || !element.clientWidth) return;
    width = element.clientWidth;
    requestAnimationFrame(() => draw());
  }).observe(element);
}

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
export const count = (number) => number.toLocaleString('en');
export const counted = (number, noun, nouns = `${noun}s`) => `${count(number)} ${number === 1 ? noun : nouns}`;

export function percent(part, whole) {
  const share = 100 * part / (whole || 1);
  return share > 0 && share < 0.05 ? '<0.1%' : `${share.toFixed(share < 0.95 && share > 0 ? 1 : 0)}%`;
}

export function duration(ns) {
  const units = ['ns', 'us', 'ms', 's'];
  let unit = 0;
  for (; ns >= 999.5 && unit < units.length - 1; unit++) ns /= 1000;
  const digits = !unit || ns >= 99.95 ? 0 : ns >= 9.995 ? 1 : 2;
  return ns ? `${ns.toFixed(digits)} ${units[unit]}` : '0';
}

// Writes a time as the text reports do, with the digits that it takes to tell `step` ns apart.
export function moment(ns, step = 1e6, trace = data.trace) {
  const digits = clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9);
  if (!trace.shows_time_of_day) return `+${(ns / 1e9).toFixed(digits)}s`;
  const [seconds, fraction] = ((ns + trace.start_fraction_ns) / 1e9).toFixed(digits).split('.');
  const clock = new Date(Date.parse(`${trace.start.slice(0, 19)}Z`) + 1000 * seconds).toISOString().slice(11, 19);
  return fraction ? `${clock}.${fraction}` : clock;
}

// Returns an axis with round times, for a drawing of that many pixels.
export function timeAxis(from, to, width) {
  const room = data.trace.shows_time_of_day ? 120 : 80;
  const least = Math.max((to - from) * room / width, 1), power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least), ticks = [];
  const origin = data.trace.shows_time_of_day ? -data.trace.start_fraction_ns : 0;
  for (let time = origin + Math.ceil((from - origin) / step) * step; time < to; time += step) {
    const left = (time - from) / (to - from) * width, label = moment(time, step);
    ticks.push(el('span', { style: `left:${left}px` }, left + 7 * label.length < width && label));
  }
  return el('.axis', { 'aria-hidden': true }, ticks);
}
