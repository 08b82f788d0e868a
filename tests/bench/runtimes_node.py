"""Node: stacks of an HTTP server and its client, named from their perf maps."""

from pathlib import Path

from capture import stop
from harness import show
from runtimes import profile_of, shares_of_machine, show_flat_memory, show_own_cpu, show_whole_and_named
from stacks import start_on_a_shell

NODE = "node --perf-basic-prof --interpreted-frames-native-stack"
# Each process notes its pid, since Node leaves its map behind.
NOTE_PID = "require('fs').appendFileSync('pids', process.pid + '\\n');\n"
SERVER = """
const http = require('http'), zlib = require('zlib'), { fork } = require('child_process');
const rows = (count) => Array.from({ length: count }, (_, id) => ({ id, name: `item ${id}`, price: Math.sin(id) }));
function render(request, response) {
  const sorted = rows(200).sort((a, b) => a.price - b.price).filter((row) => /[1-7]$/.test(row.name));
  response.end(zlib.gzipSync(JSON.stringify(sorted)));
}
if (process.send) {
  const agent = new http.Agent({ keepAlive: true });
  const ask = () => http.get({ host: '127.0.0.1', port: process.argv[2], agent }, (r) => r.resume().on('end', ask));
  for (let i = 0; i < 8; i++) ask();
  setTimeout(process.exit, process.env.LIFE_MS);
} else {
  const server = http.createServer(render).listen(0, '127.0.0.1', () =>
    fork(__filename, [server.address().port]).on('exit', process.exit));
}
"""


def is_named(frames):
    return "[jit]" not in frames


def server(work):
    (work / "server.js").write_text(NOTE_PID + SERVER)
    recorder, run_script = start_on_a_shell(work)
    run_script(f"LIFE_MS=3000 {NODE} server.js")
    [share] = shares_of_machine([recorder.pid], lambda: run_script(f"LIFE_MS=15000 {NODE} server.js"))
    run_script(None)
    stop(recorder)
    profile = profile_of(work)
    show_whole_and_named("Node server", profile, is_named)
    interpreted = sum(count for frames, count in profile.items() if "Builtins_InterpreterEntryTrampoline" in frames)
    show("Node server: with a frame of the shared interpreter", f"{interpreted / profile.total():.1%}")
    show_own_cpu("Node server", share)


def run(work):
    (work / "brief.js").write_text(NOTE_PID + "for (let i = 0; i < 3e4; i++) JSON.stringify({ i });")
    try:
        server(work)
        show_flat_memory("Node", *start_on_a_shell(work), f"{NODE} brief.js", 100, 300)
    finally:
        for pid in (work / "pids").read_text().split():
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
