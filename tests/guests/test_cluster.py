"""A guest that is laid out as the kubelet lays out a node: names, metrics, and the way from an alert to its answer."""

import json
import re
import shlex
import urllib.parse
from pathlib import Path

import pytest

from daemons import samples
from guests import START, guest, read
from support import ROOT, SANITIZED, output_of, report

RULES = ROOT / "packaging/prometheus/schedscope.rules.yml"
WEB, BATCH = "pod shop/web-1 container nginx", "pod data/batch-7 container spark"
# pod ROOT DIGIT NAMESPACE POD CONTAINER WEIGHT CPUS COMMAND makes a pod under a root in the cgroups and in /tmp.
# As with the kubelet, the pod's log directory comes first, and the container's link only after its start.
POD = r"""
ifconfig lo up; echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
pod() {
    uid=$(echo 00000000-0000-0000-0000-000000000000 | tr 0 $2) id=$(printf %064d 0 | tr 0 $2) at=/sys/fs/cgroup/$1
    mkdir -p /tmp/$1/log/pods/$3_$4_$uid/$5
    for name in kubepods.slice kubepods-burstable.slice kubepods-burstable-pod$(echo $uid | tr - _).slice; do
        mkdir -p $at/$name; echo +cpu >$at/cgroup.subtree_control; at=$at/$name
    done
    echo $6 >$at/cpu.weight; at=$at/cri-containerd-$id.scope; mkdir $at
    (echo 0 >$at/cgroup.procs; exec taskset $7 sh -c "$8" >/dev/null) &
    ln -s ../pods/$3_$4_$uid/$5/0.log /tmp/$1/log/containers/$4_$3_$5-$id.log
}
for node in a b; do mkdir -p /sys/fs/cgroup/$node /tmp/$node/log/pods /tmp/$node/log/containers; done
mkdir -p /var/log
serve='while :; do workload burn 10; usleep 40000; done'
"""


def test_pods_are_named_in_traces_metrics_and_profiles():
    guest(
        POD
        + "mount --bind /tmp/b/log /var/log; pod b 1 shop web-1 nginx 4 2 'sleep 1000'\n"
        + START.format("--listen 127.0.0.1:9464 --host node-b --rotate 2s --profile-every 1m --stacks cpu --cgroup /b")
        + r"""
        pod b 2 data batch-7 spark 39 2 'until [ -e /tmp/go ]; do sleep 0.1; done; touch /tmp/busy; workload burn 600'
        pod b 3 shop web-2 nginx 4 2 'until [ -e /tmp/busy ]; do sleep 0.1; done; workload burn 30'
        sleep 3; touch /tmp/go; sleep 6
        kill -USR2 $daemon; sleep 1; wget -q -O metrics 127.0.0.1:9464/metrics; kill $daemon; wait $daemon"""
    )
    victim = WEB.replace("web-1", "web-2")
    [finding, *_] = report("why", "files", "--cgroup", "shop/web-2", "--by", "cgroup")["findings"]
    assert (finding["cause"], finding["pod"], finding["culprits"][0]["pod"]) == ("contention", "web-2", "batch-7")
    figures = samples(read("metrics"))
    [blame] = (
        value
        for name, value in figures.items()
        if f'{{host="node-b",victim="{victim}",culprit="{BATCH}",cause="contention"' in name
    )
    assert blame > 0.1 and blame == pytest.approx(finding["culprits"][0]["ns"] / 1e9, rel=0.3)
    assert any('namespace="shop",pod="web-2",container="nginx",cause="contention"' in name for name in figures)
    whole, rotated = report("files"), [report(path) for path in Path("files").glob("trace-*")]
    assert list(Path("files").glob("snapshot-*")) and (whole["missing"], whole["lost_ns"]) == ([], 0)
    for key in "switches", "duration_ns":
        assert whole[key] == sum(part[key] for part in rotated)
    last = max(Path("files").glob("trace-*"))
    assert "shop/web-1/nginx" in output_of(SANITIZED, "report", last, "--by", "cgroup", "--all")
    tags = output_of("go", "tool", "pprof", "-symbolize=none", "-tags", *Path("files").glob("cpu-*"))
    for key, value in ("host", "node-b"), ("namespace", "data"), ("pod", "batch-7"), ("container", "spark"):
        assert re.search(rf" {key}: Total.*\n(.+\n)*?.*: {value}", tags)


@pytest.mark.slow
def test_prometheus_names_the_host_the_victim_and_the_culprit():
    """Each daemon sees only the pods of its own node. The rules' minutes are made seconds."""
    [query] = re.findall(r"```promql\n(.*?)\n```", read(ROOT / "docs/monitoring.md"), re.S)[:1]
    Path("etc").mkdir()
    Path("etc/rules").write_text(RULES.read_text().replace("[2m]", "[6s]").replace("for: 5m", "for: 4s"))
    job = {"job_name": "schedscope", "static_configs": [{"targets": ["127.0.0.1:9461", "127.0.0.1:9462"]}]}
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    Path("etc/config").write_text(json.dumps({"global": intervals, "rule_files": ["rules"], "scrape_configs": [job]}))
    guest(
        POD
        + rf"""
        start() {{
            unshare -m sh -c "mount --bind /tmp/$1/log /var/log; exec schedscope daemon --socket /tmp/$1/control \
                --dir /out/node-$1 --host node-$1 --listen 127.0.0.1:$2 --rotate 5s --cgroup /$1 --hide-others" &
            daemons="$daemons $!"
            until wget -q -O /dev/null 127.0.0.1:$2/healthz 2>/dev/null; do kill -0 $!; sleep 0.5; done
        }}
        ask() {{ wget -q -O $1 "127.0.0.1:9090/api/v1/$2"; }}
        start a 9461; start b 9462
        taskset 1 prometheus --config.file=/opt/etc/config --storage.tsdb.path=/tmp/db \
            --web.listen-address=127.0.0.1:9090 2>prometheus.log &
        until ask up 'query?query=count(up==1)==2' 2>/dev/null && grep -q value up; do kill -0 $!; sleep 1; done
        pod a 4 shop web-0 nginx 4 1 'while :; do usleep 40000; done'
        pod b 1 shop web-1 nginx 4 2 "$serve"
        sleep 15; ask calm alerts
        pod b 2 data batch-7 spark 39 2 'for i in $(seq 12); do workload burn 100000 & done; wait'
        for second in $(seq 40); do ask alerts alerts; grep -q firing alerts && break; sleep 1; done
        ask answer 'query?{urllib.parse.urlencode({"query": query})}'
        wget -q -O metrics 127.0.0.1:9462/metrics
        kill $daemons; wait $daemons""",
        programs=["/usr/bin/prometheus"],
        directories=[Path("etc").resolve()],
    )
    assert json.loads(read("calm"))["data"]["alerts"] == []
    first = json.loads(read("answer"))["data"]["result"][0]["metric"]
    assert (first["host"], first["victim"], first["culprit"]) == ("node-b", WEB, BATCH)
    [alert] = json.loads(read("alerts"))["data"]["alerts"]
    assert alert["state"] == "firing" and f"On node-b, {WEB} waits for a CPU behind" in alert["annotations"]["summary"]
    command = shlex.split(alert["annotations"]["command"].replace("/out/", ""))
    text = output_of(SANITIZED, *command[1:])
    print(read("answer"), alert["annotations"], text, sep="\n")
    assert re.match(rf"Unusual around .* {WEB} \(.*?\) waited .* of that, {BATCH}", " ".join(text.split()))
