import os
import signal
import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent / name) for name in ("tools", "system", "guests", "offline")]
pytest.register_assert_rewrite("daemons", "ftrace", "gaps", "guests", "oracle", "profiling", "support")
os.environ["LSAN_OPTIONS"] = f"suppressions={Path(__file__).parent}/leaks.supp:print_suppressions=0"
# LLVM 14 guesses where the thread-local data of a loaded library lies, and its leak check crashes if that is wrong.
os.environ["ASAN_OPTIONS"] = "intercept_tls_get_addr=0"


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="add the tests that are marked slow, and fuzz for longer")


def pytest_configure(config):
    import privacy

    privacy.confine_recorders()
    config.addinivalue_line("markers", "slow: takes long and seldom breaks, so it runs only with --slow")
    config.addinivalue_line("markers", "quiet: needs idle CPUs, few events or both cores, so it runs alone")


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "SUDO_UID", "SUDO_GID", "DEBUGINFOD_URLS":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def fail_if_stuck(pytestconfig):
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test is stuck"))
    signal.alarm(int(os.environ.get("TEST_PATIENCE", 3600 if pytestconfig.getoption("slow") else 900)))
    yield
    signal.alarm(0)


def guest_of(item):
    """One worker gets all the tests of a kernel, so that it boots once, and one gets those of awkward machines."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("kernel", "machines") if item.path.parent.name == "guests" else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    # The longest group starts first, so that the workers end together.
    items.sort(key=lambda item: guest_of(item) != "machines")
    for item in items:
        if guest_of(item):
            item.add_marker(pytest.mark.xdist_group(guest_of(item)))
        if item.path.parent.name == "system" and os.geteuid() != 0:
            pytest.exit("tests/system needs root; 'make test' uses sudo, or else tests each feature in guests", 1)


def pytest_unconfigure(config):
    """A skip counts as a failure."""
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = sum(len(stats.get(outcome, [])) for outcome in ("failed", "error", "skipped"))
    print(f"{len(stats.get('passed', []))} passed, {failed} failed")
