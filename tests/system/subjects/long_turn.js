'use strict';
// An event loop with many short turns and one long one, whose time is spread over three functions.

const cpuTime = () => process.cpuUsage().user / 1000;
const sorted = (rows) => [...rows].sort((a, b) => a.key - b.key);
const copied = (rows) => JSON.parse(JSON.stringify(rows));
const matched = (rows) => rows.filter((row) => /7.*3/.test(row.text));

function buildReport() {
  const rows = Array.from({ length: 2000 }, (_, i) => ({ key: Math.sin(i), text: String(i) }));
  for (const end = cpuTime() + 500; cpuTime() < end;) {
    sorted(rows);
    copied(rows);
    matched(rows);
  }
}

let turns = 0;
const timer = setInterval(function onTimer() {
  if (++turns === 40) buildReport();
  if (turns === 60) clearInterval(timer);
}, 3);
