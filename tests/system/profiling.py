"""Building programs to take stacks of, and reading the stacks back."""

from pathlib import Path
from types import SimpleNamespace

from oracle import query
from support import MS, SANITIZED, TRACE, output_of, report, run

SUBJECTS = Path(__file__).parent / "subjects"
WHOLE = ("spin", "split", "main", "_start")
# Shell commands for a script that profile() runs. The recorder holds a file from when it learns of it until it
# has unwound the stacks of the next three seconds.
HOLDS = "ls -l /proc/$RECORDER/fd 2>/dev/null | grep -q '/{}$'"
AWAIT_FOUND = f"for i in $(seq 500); do {HOLDS} && break; sleep .01; done"
AWAIT_UNWOUND = f"{AWAIT_FOUND}; while {HOLDS}; do sleep .1; done".replace("{}", "{0}")
# The thread that unwinds polls or pauses only once it has read every report of a mapping. Its helpers have its name.
UNWINDERS = "$(grep -ls schedscope-stk /proc/$RECORDER/task/*/comm | sed s/comm/wchan/) /dev/null"
AWAIT_IDLE = f"for i in $(seq 2000); do grep -qsE 'ep_?poll|nanosleep' {UNWINDERS} && exit; sleep .005; done; false"


def build(name, *flags, compiler="gcc"):
    output_of(compiler, "-O2", "-fomit-frame-pointer", "-fno-ipa-icf", *flags, "-o", name, SUBJECTS / "subject.c")
    return f"./{name}"


def profile(*command, kinds="cpu", frequency=997, flags=(), **options):
    """Records only the command, and returns what the recorder said."""
    # The ring can hold all stacks of any test, so a recorder that falls behind loses none.
    recorder = SANITIZED, "record", "--only-cmd", "--stacks", kinds, "-F", frequency, "-b", "128M", *flags
    done = run("sh", "-c", 'export RECORDER=$$; exec "$@"', "sh", *recorder, "--", *command, **options)
    if (link := Path("perf.map")).is_symlink():
        link.resolve().unlink(missing_ok=True)
        link.unlink()
    assert done.returncode == 0, done.stderr
    return done.stderr


def stacks(kind="cpu", *flags, trace=TRACE):
    """Each has `of`, `samples`, `ns`, and `frames` with the innermost first."""
    return [SimpleNamespace(**stack) for stack in report("stacks", trace, *flags)[kind]["stacks"]]


def through(found, *names):
    """The stacks that have these frames in this order, from the inside out."""
    return [stack for stack in found if (frames := iter(stack.frames)) and all(name in frames for name in names)]


def samples(found):
    return sum(stack.samples for stack in found)


def assert_mostly(found, *names):
    assert samples(through(found, *names)) > 0.8 * samples(found) > 0, found


def assert_blocks(trace):
    """Of `subject block 400`. A busy machine prolongs the sleeps, so the trace processor says how long they were."""
    sleeps = "SELECT dur FROM thread_state JOIN thread USING (utid) WHERE name = 'subject' AND state = 'S'"
    lengths = query(trace, sleeps=sleeps).sleeps
    blocked, wakers = stacks("offcpu", trace=trace), stacks("waker", trace=trace)
    for caller in "nap", "wait_for_byte":
        [stack] = through(blocked, caller)
        assert stack.samples == 1 and stack.ns > 360 * MS and (stack.ns,) in lengths
        assert "incomplete" not in stack.frames[-1]
    [stuck] = through(blocked, "wait_for_ever")
    assert stuck.ns > 400 * MS and "incomplete" not in stuck.frames[-1]
    [waker] = through(wakers, "send_byte", "block", "main")
    assert waker.ns == through(blocked, "wait_for_byte")[0].ns
    return blocked
