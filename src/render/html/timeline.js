// Lanes of spans over time, which can be zoomed and moved.
import { familyOf } from './causes.js';
import { button, clamp, duration, el, moment, onWidth, timeAxis, widget } from './dom.js';

const LANE_HEIGHT = 30, SPAN_HEIGHT = 22, SHORTEST_WITH_ARROW = 10, LEAST_DRAG = 4; // In pixels.
const SHORTEST_VIEW = 1000, MOST_ARROWS = 60;
const TIMELINE_HINT = 'Point at a span, or use the arrow keys. + and -, or Ctrl and the wheel, zoom; dragging moves.';

function svgElement(tag, attributes) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}

// Returns the spans that the first lane waited for between two times: its own, their wakers', and so on.
function spansWaitedFor(lanes, { from, to }) {
  const found = new Set(), pending = [{ lane: 0, from, to }];
  for (const part of pending) {
    for (const span of lanes[part.lane].spans) {
      if (span.to <= part.from || span.to > part.to || !(span.waker >= 0) || found.has(span)) continue;
      found.add(span);
      pending.push({ lane: span.waker, from: Math.max(span.from, part.from), to: span.to });
    }
  }
  return found;
}

function arrow(x, fromLane, toLane, isBold) {
  const way = Math.sign(toLane - fromLane), middle = (lane) => (lane + 0.5) * LANE_HEIGHT;
  const start = middle(fromLane), tip = middle(toLane) + way * 2;
  const d = `M${x} ${start}V${tip}m-4 ${-7 * way}l4 ${7 * way}l4 ${-7 * way}`;
  return svgElement('path', { d, class: isBold ? 'bold' : '' });
}

// A lane has a name and spans. A span has from, to, text and cause; it can have the lane of its `waker`, and the
// part of it that is `filled`; one that `isShaded` stands out from its neighbours. `mark` is a time to point out.
export class Timeline {
  constructor({ from, to, lanes, mark }, label) {
    Object.assign(this, { whole: { from, to }, view: { from, to }, lanes, mark, chosen: null });
    this.waitedFor = mark ? spansWaitedFor(lanes, mark) : new Set();
    Object.assign(this, widget('.lanes', `${label}. ${TIMELINE_HINT}`, {
      'ArrowLeft': () => this.step(-1),
      'ArrowRight': () => this.step(1),
      'ArrowUp': () => this.changeLane(-1),
      'ArrowDown': () => this.changeLane(1),
      'Enter': () => this.zoomToChosen(),
      '+': () => this.zoom(2),
      '=': () => this.zoom(2),
      '-': () => this.zoom(0.5),
      'Escape': () => this.show(from, to),
    }));
    this.readout.textContent = TIMELINE_HINT;
    this.extent = el('span.extent');
    this.listen();
    onWidth(this.area, () => this.draw());
    const names = el('.lane-names', lanes.map((lane) => el('', { title: lane.name }, lane.name)));
    const tools = el('.tools', button('+', () => this.zoom(2), { 'aria-label': 'Zoom in' }),
      button('\u2212', () => this.zoom(0.5), { 'aria-label': 'Zoom out' }),
      button('Reset', () => this.show(from, to)), this.extent);
    this.element = el('.timeline', tools, el('.chart', names, this.area), this.readout);
  }

  get length() {
    return this.view.to - this.view.from;
  }

  timeAt(event) {
    const { left, width } = this.area.getBoundingClientRect();
    return this.view.from + (event.clientX - left) / width * this.length;
  }

  listen() {
    let drag = null;
    this.area.addEventListener('pointerdown', (event) => {
      drag = { x: event.clientX, from: this.view.from };
      this.area.setPointerCapture(event.pointerId);
      this.point(event);
    });
    this.area.addEventListener('pointermove', (event) => {
      if (!drag) return this.point(event);
      const from = drag.from + (drag.x - event.clientX) / this.width * this.length;
      if (Math.abs(drag.x - event.clientX) >= LEAST_DRAG) this.show(from, from + this.length);
    });
    this.area.addEventListener('lostpointercapture', () => { drag = null; });
    this.area.addEventListener('dblclick', () => this.zoomToChosen());
    this.area.addEventListener('wheel', (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(2 ** (-clamp(event.deltaY, -100, 100) / 150), this.timeAt(event));
    }, { passive: false });
  }

  show(from, to) {
    const { whole } = this, length = Math.min(Math.max(to - from, SHORTEST_VIEW), whole.to - whole.from);
    const start = clamp(from, whole.from, whole.to - length);
    this.view = { from: start, to: start + length };
    this.draw();
  }

  // Returns the middle of what is visible of the chosen span, or else that of the view.
  centre() {
    const { from, to } = this.chosen?.span ?? this.view, inView = (time) => clamp(time, this.view.from, this.view.to);
    return (inView(from) + inView(to)) / 2;
  }

  zoom(factor, around = this.centre()) {
    this.show(around - (around - this.view.from) / factor, around + (this.view.to - around) / factor);
  }

  zoomToChosen() {
    const { from, to } = this.chosen?.span ?? this.view;
    this.show(from - (to - from) / 4, to + (to - from) / 4);
  }

  chooseNear(lane, time) {
    const distance = (span) => Math.max(span.from - time, time - span.to);
    const nearer = (best, span) => (best && distance(best) <= distance(span) ? best : span);
    this.choose(lane, this.lanes[lane].spans.reduce(nearer, null));
  }

  point(event) {
    const lane = Math.floor((event.clientY - this.area.getBoundingClientRect().top) / LANE_HEIGHT);
    if (this.lanes[lane]) this.chooseNear(lane, this.timeAt(event));
  }

  changeLane(way) {
    let lane = this.chosen ? this.chosen.lane + way : 0;
    while (this.lanes[lane]?.spans.length === 0) lane += way;
    if (this.lanes[lane]) this.chooseNear(lane, this.centre());
    this.revealChosen();
  }

  step(way) {
    if (!this.chosen) return this.changeLane(1);
    const { spans } = this.lanes[this.chosen.lane];
    this.choose(this.chosen.lane, spans[spans.indexOf(this.chosen.span) + way]);
    this.revealChosen();
  }

  revealChosen() {
    const { from, to } = this.chosen?.span ?? this.view, start = (from + to - this.length) / 2;
    if (to <= this.view.from || from >= this.view.to) this.show(start, start + this.length);
  }

  choose(lane, span) {
    if (!span || span === this.chosen?.span) return;
    const isCut = span.from <= this.whole.from || span.to >= this.whole.to;
    const waker = this.lanes[span.waker] ? ` ${this.lanes[span.waker].name} ended that.` : '';
    this.chosen = { lane, span };
    this.readout.replaceChildren(el('b', this.lanes[lane].name), `: ${span.text}. `,
      `${duration(span.to - span.from)}${isCut ? ' of that is shown,' : ''} from ${moment(span.from, 1000)}.${waker}`);
    this.area.querySelector('.cursor')?.remove();
    this.area.append(el('.cursor', { style: this.place(span, lane) }));
  }

  x(time) {
    return clamp((time - this.view.from) / this.length, -0.01, 1.01) * this.width;
  }

  place({ from, to }, lane) {
    const top = lane * LANE_HEIGHT + (LANE_HEIGHT - SPAN_HEIGHT) / 2;
    return `left:${this.x(from)}px;width:${Math.max(this.x(to) - this.x(from), 1)}px;top:${top}px`;
  }

  drawSpan(span, lane) {
    const fill = span.filled === undefined ? '' : `;--filled:${100 * span.filled}%`;
    const label = this.x(span.to) - this.x(span.from) > 40 && el('span', span.text);
    const look = fill ? 'mixed' : familyOf(span.cause) + (span.isShaded ? '.shaded' : '');
    return el(`.span.${look}`, { style: this.place(span, lane) + fill }, label);
  }

  // Too many arrows would hide the spans, so only the longest waits in view get theirs.
  drawArrows(visible) {
    const width = ({ span }) => this.x(span.to) - this.x(span.from);
    const woken = visible.filter(({ span, lane }) => span.waker >= 0 && span.waker !== lane && span.to <= this.view.to)
      .filter((each) => width(each) >= SHORTEST_WITH_ARROW).sort((a, b) => width(b) - width(a)).slice(0, MOST_ARROWS);
    const svg = svgElement('svg', { class: 'arrows', 'aria-hidden': true });
    svg.append(...woken.map(({ span, lane }) => arrow(this.x(span.to), span.waker, lane, this.waitedFor.has(span))));
    return svg;
  }

  // Of the spans that end in one pixel, only the first is drawn.
  visibleSpans(lane) {
    const { from, to } = this.view, pixel = (span) => Math.floor((span.to - from) * this.width / (to - from));
    return this.lanes[lane].spans.filter((span) => span.to > from && span.from < to)
      .filter((span, i, all) => !i || pixel(span) > pixel(all[i - 1])).map((span) => ({ span, lane }));
  }

  draw() {
    this.width = this.area.clientWidth;
    const { view, mark, chosen } = this;
    const visible = this.lanes.flatMap((_, lane) => this.visibleSpans(lane));
    const edges = mark && `left:${this.x(mark.from)}px;width:${this.x(mark.to) - this.x(mark.from)}px`;
    this.area.style.paddingTop = `${this.lanes.length * LANE_HEIGHT}px`;
    this.area.replaceChildren(timeAxis(view.from, view.to, this.width), el('.layer',
      mark && el('.mark', { style: edges }), visible.map(({ span, lane }) => this.drawSpan(span, lane)),
      this.drawArrows(visible), chosen && el('.cursor', { style: this.place(chosen.span, chosen.lane) })));
    this.extent.textContent = `${duration(this.length)} in view`;
  }
}
