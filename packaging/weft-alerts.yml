# Prometheus alert rules for weftd's metrics. List this file under rule_files in the Prometheus
# config, and name the scrape job "weft". Remove WeftNoStandby if you run no standby SM on purpose.
groups:
  - name: weft
    rules:
      - alert: WeftDown
        expr: up{job="weft"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "weftd on {{ $labels.instance }} does not answer"

      - alert: WeftPortUnserved
        expr: weft_ports_unserved > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "weftd on {{ $labels.instance }} cannot manage one of its local ports. Run: weft status"

      - alert: WeftNoMaster
        expr: weft_sm_state{state="discovering"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The SM at {{ $labels.instance }} {{ $labels.subnet }} has no link, or has found no master"

      - alert: WeftSubnetDegraded
        expr: weft_subnet_health{health="degraded"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The subnet at {{ $labels.instance }} {{ $labels.subnet }} is degraded. Run: weft status"

      - alert: WeftFinding
        expr: weft_findings > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "weftd on {{ $labels.instance }} has {{ $value }} of the finding {{ $labels.code }}. Run: weft status"

      - alert: WeftNobodyCanTalk
        expr: weft_subnet_health{health="down"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No two hosts can communicate in the subnet at {{ $labels.instance }} {{ $labels.subnet }}. Run: weft status"

      - alert: WeftNoStandby
        expr: weft_subnet_standbys == 0 and ignoring (state) weft_sm_state{state="master"} == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The master SM at {{ $labels.instance }} {{ $labels.subnet }} has no standby that could take over"

      - alert: WeftSmsDiffer
        expr: weft_sm_differences > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The SMs of the subnet at {{ $labels.instance }} {{ $labels.subnet }} have different configs. Run: weft sms"

      - alert: WeftJoinsRefused
        expr: increase(weft_sa_refused_joins_total[10m]) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hosts keep failing to join a multicast group. Run on {{ $labels.instance }}: weft groups"

      - alert: WeftMulticastNearlyFull
        expr: weft_sa_mlids_used / weft_sa_mlids_capacity > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 90% of the MLIDs that the switches can hold are in use"

      - alert: WeftRequestsDropped
        expr: rate(weft_sa_dropped_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The SA on {{ $labels.instance }} is dropping requests"

      - alert: WeftSampleStale
        expr: weft_sample_age_seconds > 3 * weft_sample_interval_seconds + 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "weftd on {{ $labels.instance }} is late in reading the counters of {{ $labels.subnet }}, so new errors go unseen. Run: weft status"

      - alert: WeftLinkDown
        expr: weft_port_state < 4 and max_over_time(weft_port_state[1h]) == 4
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} is no longer Active"

      - alert: WeftLinkSlower
        expr: weft_port_rate_bytes_per_second < max_over_time(weft_port_rate_bytes_per_second[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} runs at a lower rate than it did within the last day. Reseat its cable"

      - alert: WeftLinkFlapping
        expr: increase(weft_port_link_downed_total[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} keeps going down. Replace its cable"

      - alert: WeftLinkErrors
        expr: >-
          increase(weft_port_symbol_errors_total[1h]) > 120
          or increase(weft_port_receive_errors_total[1h]) > 10
          or increase(weft_port_link_recoveries_total[1h]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} has rising error counters. Reseat or replace its cable"

      - alert: WeftPortSilent
        expr: weft_port_answers == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} has a link but does not answer counter queries"

      - alert: WeftErrorCounterStuck
        expr: weft_port_counter_saturated{counter=~"symbol_errors|receive_errors|link_.*"} == 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.counter }} of {{ $labels.node }} port {{ $labels.port }} is stuck at its maximum, which hides new errors. Run: weft counters {{ $labels.guid }}:{{ $labels.port }} --reset"
