// Gives libuv's pool more hashes than it has threads. Prints the pid, and for how long none of them was free.
const { execFileSync } = require('child_process');
const { pbkdf2 } = require('crypto');
const { promisify } = require('util');

const threads = 4;
const pause = () => promisify(setTimeout)(100);
const hash = (rounds) => promisify(pbkdf2)('password', 'salt', rounds, 64, 'sha512').then(process.hrtime.bigint);

async function main() {
  await hash(1);
  // This thread reads the clock, so it must outrank the pool that it has just started.
  execFileSync('chrt', ['--rr', '--pid', '2', process.pid]);
  await pause();
  const start = process.hrtime.bigint();
  const ends = await Promise.all(Array.from({ length: 16 }, () => hash(Number(process.argv[2]))));
  await pause();
  // The first thread to find the queue empty has finished this hash.
  const firstFree = ends.map((end) => Number(end - start)).sort((a, b) => b - a)[threads - 1];
  console.log(`${process.pid} ${firstFree}`);
}

main();
