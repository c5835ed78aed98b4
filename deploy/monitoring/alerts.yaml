# Prometheus rules. docs/monitoring.md explains them, and `promtool test rules alerts.test.yaml` tries them.
groups:
- name: bothy
  rules:
  - alert: BothyLinkDown
    expr: bothy_link_up == 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.instance }} has not reached its control plane for 30 minutes'
      description: It goes on with what it has stored. Its log names the cause.
  - alert: BothyCertificateRenewalOverdue
    expr: (bothy_certificate_renewal_timestamp_seconds > 0) < time()
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.certificate }} certificate of {{ $labels.instance }} was due for renewal an hour ago
      description: Check the link, then look for a pending request with kubectl get csr.
  - alert: BothyCertificateExpiring
    # One whose renewal is still ahead is only short-lived.
    expr: >-
      (bothy_certificate_expiry_timestamp_seconds > 0) < time() + 7 * 86400
      unless bothy_certificate_renewal_timestamp_seconds > time()
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: The {{ $labels.certificate }} certificate of {{ $labels.instance }} expires within a week, or has expired
      description: Get it renewed now. An agent whose certificate has expired needs a new token.
  - alert: BothyStoreFailing
    expr: bothy_store_behind == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The {{ $labels.store }} store of {{ $labels.instance }} cannot be written
      description: A restart would lose the latest changes. Free or mend the disk under --root-dir.
  - alert: BothyStoreDamaged
    expr: increase(bothy_store_damage_total[1h]) > 0
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.store }} store of {{ $labels.instance }} held damaged data
      description: What was lost is fetched again while the link is up. Check the disk.
  - alert: BothyOfflineRebootUnsafe
    # A cloud node has no store, and is not meant to survive one.
    expr: bothy_offline_reboot_ready == 0 and on (job, instance) bothy_store_bytes{store="hub"}
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.instance }} would not survive a reboot with its link down'
      description: Run bothy status on the node, which says what is missing.
  - alert: BothyCacheOverBudget
    expr: increase(bothy_hub_evictions_total[30m]) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The cache of {{ $labels.instance }} keeps dropping entries to make room
      description: They will be missing in an outage. Raise --cache-size-limit.
  - alert: BothyWorksFailing
    expr: increase(bothy_works_failures_total[5m]) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.instance }} has failed to apply a Work for 30 minutes'
      description: The Work's condition Applied and the agent's log give the cause.
  - alert: BothyWorksHeld
    expr: bothy_works_held > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.instance }} holds the objects of {{ $value }} Works that have vanished'
      description: Restore the Works, or confirm their deletion with the command in the agent's log.
  - alert: BothyUpgradeFailed
    expr: >-
      increase(bothy_static_pod_failures_total[1h]) > 0
      or increase(bothy_daemon_upgrade_steps_total{step="failed"}[1h]) > 0
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.instance }} reports a release that failed or was rolled back'
      description: Read the status of the YurtStaticSet or the Events of the DaemonSet, and correct the template.
  - alert: BothyNoLeader
    expr: max by (cluster, name) (leader_election_master_status and on (job, instance) bothy_build_info) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica holds the Lease {{ $labels.name }}, so none acts
      description: The election line of each replica's /readyz says why.

# Leave this group out of a Prometheus that scrapes no manager, such as a site's own.
- name: bothy-manager
  rules:
  - alert: BothyManagerAbsent
    # Only the manager's link has no role.
    expr: absent(bothy_link_up{role=""})
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No bothy-manager is being scraped
      description: Without one, no certificate is approved and no rollout moves. Check its pods.
  - alert: BothyCertificateRequestRefused
    expr: increase(bothy_csr_refused_total[1h]) > 0
    labels: {severity: warning}
    annotations:
      summary: A certificate request was not approved ({{ $labels.reason }})
      description: kubectl describe csr gives the cause. Approve it by hand only if you know who asked.
  - alert: BothyMemberNotReady
    # The manager's series, which outlast an outage. A member's agent has its own, and a link with a role.
    expr: cluster_ready_state == 0 and on (job, instance) bothy_link_up{role=""}
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The member {{ $labels.member_cluster }} has not been Ready for 30 minutes
      description: It keeps what it runs, and is chosen for nothing new. The Cluster's condition Ready says why.
