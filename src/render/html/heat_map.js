// The heat map of waits for a CPU: time goes right, and longer waits go up.
import { clamp, count, counted, duration, el, moment, onWidth, section, sum, timeAxis, widget } from './dom.js';

const CELL_HEIGHT = 13, LEAST_CELL_WIDTH = 7, SHADES = 6;
const HEAT_HINT = 'Point at a cell, or use the arrow keys.';

// Returns the length of the shortest wait in a row.
const rowFloor = (row) => (row ? 1000 * 2 ** (row - 1) : 0);

function joinColumns(columns) {
  const rows = Math.max(...columns.map((column) => column.counts.length));
  const worst = columns.reduce((a, b) => (b.worst_ns > a.worst_ns ? b : a));
  const counts = Array.from({ length: rows }, (_, row) => sum(columns.map((column) => column.counts[row] ?? 0)));
  return { ...worst, counts };
}

class HeatMap {
  constructor(map, trace) {
    const all = joinColumns(map.columns);
    Object.assign(this, { map, trace, all, top: all.counts.length - 1, bottom: all.counts.findIndex(Boolean) });
    Object.assign(this, widget('.cells', `A heat map of waits for a CPU. ${HEAT_HINT}`, {
      ArrowLeft: () => this.move(-1, 0),
      ArrowRight: () => this.move(1, 0),
      ArrowUp: () => this.move(0, 1),
      ArrowDown: () => this.move(0, -1),
    }));
    const labels = [];
    for (let row = this.top; row >= this.bottom; row--) {
      labels.push(el('', (this.top - row) % 2 === 0 && (row ? duration(rowFloor(row)) : '0')));
    }
    this.readout.textContent = HEAT_HINT;
    this.scale = el('.legend');
    this.area.style.paddingTop = `${labels.length * CELL_HEIGHT}px`;
    for (const type of ['pointermove', 'pointerdown']) this.area.addEventListener(type, (event) => this.point(event));
    onWidth(this.area, () => this.draw());
    this.element = el('.heat-map', el('.chart', el('.row-names', labels), this.area), this.scale, this.readout);
  }

  point(event) {
    const { left, top } = this.area.getBoundingClientRect();
    this.choose(Math.floor((event.clientX - left) / this.cellWidth),
      this.top - Math.floor((event.clientY - top) / CELL_HEIGHT));
  }

  // The first key goes to the longest wait.
  move(right, up) {
    if (this.chosen) this.choose(this.chosen.column + right, this.chosen.row + up);
    else this.choose(this.columns.findIndex((column) => column.worst_ns === this.all.worst_ns), this.top);
  }

  choose(column, row) {
    this.chosen = { column: clamp(column, 0, this.columns.length - 1), row: clamp(row, this.bottom, this.top) };
    ({ column, row } = this.chosen);
    const { counts, worst_ns: ns, worst_thread: thread, worst_start: start } = this.columns[column];
    this.readout.replaceChildren(el('b', counted(counts[row] ?? 0, 'wait')),
      ` of ${duration(rowFloor(row))} to ${duration(rowFloor(row + 1))} ended in the ${duration(this.columnNs)} from `,
      `${moment(this.trace.from + column * this.columnNs, Math.min(this.columnNs, 1e6))}.`,
      ns ? ` The longest in that time: ${thread}, ${duration(ns)} at ${moment(start)}.` : '');
    this.area.querySelector('.cursor')?.remove();
    this.area.append(el('.cursor', { style: this.place(column, row) }));
  }

  place(column, row) {
    return `left:${column * this.cellWidth}px;width:${this.cellWidth}px;top:${(this.top - row) * CELL_HEIGHT}px`;
  }

  draw() {
    const { columns, column_ns: ns } = this.map, width = this.area.clientWidth;
    const joined = Math.ceil(columns.length * LEAST_CELL_WIDTH / width);
    this.columns = Array.from({ length: Math.ceil(columns.length / joined) },
      (_, i) => joinColumns(columns.slice(i * joined, (i + 1) * joined)));
    Object.assign(this, { columnNs: ns * joined, cellWidth: width / this.columns.length, chosen: null });

    // Each shade begins at a whole multiple of the one before, so that one rare wait shows beside thousands.
    const most = Math.max(...this.columns.flatMap((column) => column.counts));
    const factor = Math.max(2, Math.ceil((most + 1) ** (1 / SHADES)));
    const floors = Array.from({ length: SHADES }, (_, shade) => factor ** shade).filter((floor) => floor <= most);
    const shadeOf = (waits) => `shade${floors.findLastIndex((floor) => floor <= waits)}`;
    const cells = this.columns.map(({ counts }, column) =>
      counts.map((waits, row) => waits && el(`.cell.${shadeOf(waits)}`, { style: this.place(column, row) })));
    const { from } = this.trace;
    this.area.replaceChildren(timeAxis(from, from + this.columns.length * this.columnNs, width), el('.layer', cells));
    this.scale.replaceChildren(el('span', 'Waits in a cell:'),
      ...floors.map((floor) => el('span', el(`i.swatch.${shadeOf(floor)}`), `${count(floor)}+`)));
  }
}

export function heatMapSection({ heat_map: map, trace }) {
  const all = joinColumns(map.columns), title = 'Waits for a CPU';
  if (!all.worst_ns) return section('latency', title, el('p', 'No thread is known to have waited for a CPU.'));
  return section('latency', title,
    el('p.hint', `${counted(sum(all.counts), 'wait')}, by their length and the time at which they ended. `,
      `The longest: ${all.worst_thread}, ${duration(all.worst_ns)} at ${moment(all.worst_start)}.`),
    new HeatMap(map, trace).element);
}
