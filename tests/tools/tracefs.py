"""perf needs tracefs, which the machine may not have mounted."""


def with_tracefs(*command):
    """Mounts it for this command alone."""
    script = 'mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh", *command]
