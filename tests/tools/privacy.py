"""Keeps tests and benchmarks from recording the files and peers of processes that they did not start."""

import os
import subprocess

TASK_FILTERS = {"-p", "--pid", "--tid", "--comm", "--cgroup", "--only-cmd"}


def confined(command):
    """Gives --no-objects to a recorder that chooses no tasks. It can be behind a wrapper such as taskset."""
    words = list(map(os.fsdecode, command))
    for at, (program, verb) in enumerate(zip(words, words[1:])):
        if os.path.basename(program).startswith("schedscope") and verb in ("record", "daemon", "top"):
            first = at + 2
            flags = words[first:]
            flags = flags[: flags.index("--")] if "--" in flags else flags
            if TASK_FILTERS.isdisjoint(flag.split("=")[0] for flag in flags):
                return [*command[:first], "--no-objects", *command[first:]]
            break
    return command


class ConfinedProcess(subprocess.Popen):
    def __init__(self, args, *more, **options):
        super().__init__(confined(args) if isinstance(args, (list, tuple)) else args, *more, **options)


def confine_recorders():
    """Applies to every command that this process starts from now on."""
    subprocess.Popen = ConfinedProcess
