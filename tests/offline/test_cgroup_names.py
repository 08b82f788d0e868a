"""Units, pods and containers by name, and the rules for Prometheus."""

from pathlib import Path

import pytest
from handmade import THROTTLING, bundle, ns, our_trace, packet, switch
from protobuf import message
from support import ROOT, SANITIZED, output_of, report, run

UID = "0f5e3c1a-7b2d-4e8f-9a6c-d41b2e7f8c90"
SLICE_UID = UID.replace("-", "_")
STATIC_UID = "33d556edd3ae8ef21980288cef77ae8b"
ID = "1f3a5c7e9b0d" + "0123456789abcdef" * 3 + "cafe"
OTHER_ID = "2" * 64
POD_SLICE = f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{SLICE_UID}.slice"
ALIASES = {UID: "shop/web-1", STATIC_UID: "kube-system/etcd-node", ID[:12]: "nginx"}
WEB = "pod shop/web-1 container nginx"
PATHS = {
    f"{POD_SLICE}/cri-containerd-{ID}.scope": WEB,
    f"{POD_SLICE}/docker-{ID}.scope": WEB,
    f"{POD_SLICE}/crio-{ID}.scope/container": WEB + " [container]",
    f"{POD_SLICE}/crio-conmon-{ID}.scope": f"pod shop/web-1 [crio-conmon-{ID}.scope]",
    f"{POD_SLICE}/cri-containerd-{OTHER_ID}.scope": "pod shop/web-1 container 222222222222",
    f"/kubepods.slice/kubepods-pod{STATIC_UID}.slice/crio-{ID}.scope": "pod kube-system/etcd-node container nginx",
    f"/kubepods/besteffort/pod{UID}/{ID}": WEB,
    f"/kubepods/pod{UID[::-1]}/{OTHER_ID}": f"pod {UID[::-1]} container 222222222222",
    f"/system.slice/containerd.service/kubepods-burstable-pod{SLICE_UID}.slice:cri-containerd:{ID}": WEB,
    f"/system.slice/docker-{OTHER_ID}.scope/kubelet.slice/kubelet-kubepods-pod{SLICE_UID}.slice/crio-{ID}": WEB,
    f"/system.slice/docker-{OTHER_ID}.scope": "container 222222222222",
    f"/docker/{OTHER_ID}": "container 222222222222",
    f"/machine.slice/libpod-{OTHER_ID}.scope/init.scope": "container 222222222222 [init.scope]",
    "/system.slice/postgresql@15-main.service": "unit postgresql@15-main.service",
    "/system.slice/systemd-udevd.service/udev": "unit systemd-udevd.service [udev]",
    "/user.slice/user-1000.slice/user@1000.service/app.slice/app-x.scope": "unit app-x.scope",
    "/system.slice/podman.service": "unit podman.service",
    "/jobs/pod-7": "/jobs/pod-7",
    "/": "/",
}


def write_trace(*paths):
    """Each path has one thread. The first waits for 100 ms behind the last."""
    tids = range(100, 100 + len(paths))
    threads = (message((1, n), (2, b"task%d" % n), (3, n), (5303, path.encode())) for n, path in zip(tids, paths))
    parts = [packet((8, ns(0)), (2, message(*((2, thread) for thread in threads))))]
    parts += [packet((5320, message((1, id.encode()), (2, name.encode())))) for id, name in ALIASES.items()]
    turns = switch(1, 0, 0, 100), switch(10, 100, 0, tids[-1]), switch(110, tids[-1], 1, 100), switch(111, 100, 1, 0)
    Path("t").write_bytes(our_trace(200, {}, *parts, bundle(0, *turns), features=THROTTLING))


@pytest.mark.parametrize("path", PATHS, ids=range(len(PATHS)))
def test_each_runtimes_path_has_its_name(path):
    write_trace(path, "/other")
    text = " ".join(output_of(SANITIZED, "report", "why", "t", "--by", "cgroup").split())
    name = PATHS[path]
    assert text.startswith(("cgroup " if name.startswith("/") else "") + name + " waited 100 ms")


def test_names_reach_json_filters_and_cut_traces():
    web = next(iter(PATHS))
    write_trace(web, "/system.slice/backup.service")
    output_of(SANITIZED, "export", "t", "--from", "5ms", "-o", "cut.pftrace")
    for trace in "t", "cut.pftrace":
        first = report("why", trace)["findings"][0]
        assert [first[key] for key in ("cgroup", "namespace", "pod", "container")] == [web, "shop", "web-1", "nginx"]
        assert first["culprits"][0]["unit"] == "backup.service" and "unit" not in first
        assert first["text"].startswith("task100 100 in pod shop/web-1 waited")
    for name, tid in ("shop/web-*", 100), ("web-1", 100), ("nginx", 100), (ID[:12], 100), ("backup.service", 101):
        assert [thread["tid"] for thread in report("t", "--cgroup", name)["threads"]] == [tid]
    assert "shop/web-1/nginx (1)" in output_of(SANITIZED, "report", "t", "--by", "cgroup")


def test_the_rules_pass_promtool():
    output_of("promtool", "check", "rules", "--lint-fatal", ROOT / "packaging/prometheus/schedscope.rules.yml")
    done = run("promtool", "test", "rules", ROOT / "tests/fixtures/rules-test.yml")
    assert done.returncode == 0, done.stdout + done.stderr
