# Recording and alerting rules for the schedscope daemon. Name this file under rule_files, and scrape at least
# every 30 s. Delays are in seconds a second, summed over threads.
groups:
  - name: schedscope
    rules:
      - record: schedscope:delay:rate2m
        expr: sum by (job, instance, host, cgroup, name, cause) (rate(schedscope_delay_seconds_total[2m]))

      - record: schedscope:cpu:rate2m
        expr: sum by (job, instance, cgroup) (rate(schedscope_cpu_seconds_total[2m]))

      - record: schedscope:cpu_blame:rate2m
        expr: >-
          sum by (job, instance, host, victim, victim_cgroup, culprit, culprit_cgroup) (
            rate(schedscope_blame_seconds_total{cause=~"contention|realtime"}[2m]))

      # Two cgroups that share a CPU each wait behind the other. The noisy one is the one that uses far more of it.
      - record: schedscope:noisy_neighbour:rate2m
        expr: >-
          schedscope:cpu_blame:rate2m{victim!="other", culprit!="other"}
          and (
            schedscope:cpu_blame:rate2m * 0 + on (job, instance, culprit_cgroup) group_left ()
              label_replace(schedscope:cpu:rate2m, "culprit_cgroup", "$1", "cgroup", "(.*)")
            > on (job, instance, victim_cgroup) group_left ()
              2 * label_replace(schedscope:cpu:rate2m, "victim_cgroup", "$1", "cgroup", "(.*)"))

      # Each command has the time at which its alert became pending, so that the minutes before it are calmer.
      - alert: SchedscopeNoisyNeighbour
        expr: (schedscope:noisy_neighbour:rate2m > 0.25) * on (job, instance) group_left (directory) schedscope_info
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            On {{ $labels.host }}, {{ $labels.victim }} waits for a CPU behind {{ $labels.culprit }},
            for {{ printf "%.2f" $value }} s a second.
          command: >-
            schedscope report why '{{ $labels.directory }}' --at '
            {{- range printf
            "min(ALERTS_FOR_STATE{alertname='SchedscopeNoisyNeighbour', instance=%q, victim_cgroup=%q, culprit=%q})"
            $labels.instance $labels.victim_cgroup $labels.culprit | query }}{{ humanizeTimestamp .Value }}{{ end -}}
            ' --by cgroup --cgroup '{{ reReplaceAll "'" "'\\''" $labels.victim_cgroup }}'

      - alert: SchedscopeThrottled
        expr: >-
          (schedscope:delay:rate2m{cause="throttled", cgroup!="other"} > 0.25)
          * on (job, instance) group_left (directory) schedscope_info
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            On {{ $labels.host }}, a CPU limit holds back {{ $labels.name }}
            for {{ printf "%.2f" $value }} s a second.
          command: >-
            schedscope report why '{{ $labels.directory }}' --at '
            {{- range printf "min(ALERTS_FOR_STATE{alertname='SchedscopeThrottled', instance=%q, cgroup=%q})"
            $labels.instance $labels.cgroup | query }}{{ humanizeTimestamp .Value }}{{ end -}}
            ' --cgroup '{{ reReplaceAll "'" "'\\''" $labels.cgroup }}'

      - alert: SchedscopeLosingEvents
        expr: >-
          (rate(schedscope_lost_events_total[2m]) > 0)
          * on (job, instance) group_left (host, directory) schedscope_info
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            On {{ $labels.host }}, the daemon loses {{ printf "%.0f" $value }} events a second, so its delays are too
            low. Raise its --buffer, or record less.
          command: >-
            schedscope report why '{{ $labels.directory }}' --at '
            {{- range printf "min(ALERTS_FOR_STATE{alertname='SchedscopeLosingEvents', instance=%q})"
            $labels.instance | query }}{{ humanizeTimestamp .Value }}{{ end -}}'
