# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
- name: a healthy fleet, with a short outage, a short-lived certificate and a standby
  interval: 1m
  input_series:
  - {series: 'bothy_link_up{instance="manager"}', values: 1x180}
  - {series: 'bothy_link_up{instance="a", role="node"}', values: 1x30 0x20 1x128}
  - {series: 'bothy_certificate_renewal_timestamp_seconds{instance="a", certificate="client"}', values: 50000x180}
  - {series: 'bothy_certificate_expiry_timestamp_seconds{instance="a", certificate="client"}', values: 86400x180}
  - {series: 'bothy_certificate_renewal_timestamp_seconds{instance="lent", certificate="client"}', values: 0x180}
  - {series: 'bothy_certificate_expiry_timestamp_seconds{instance="lent", certificate="client"}', values: 9000000x180}
  - {series: 'bothy_certificate_expiry_timestamp_seconds{instance="new", certificate="client"}', values: 0x180}
  - {series: 'bothy_store_behind{instance="a", store="hub"}', values: 0x10 1x2 0x166}
  - {series: 'bothy_store_damage_total{instance="a", store="hub"}', values: 1x180}
  - {series: 'bothy_offline_reboot_ready{instance="a"}', values: 0x5 1x174}
  - {series: 'bothy_store_bytes{instance="a", store="hub"}', values: 9x180}
  - {series: 'bothy_offline_reboot_ready{instance="cloud"}', values: 0x180}
  - {series: 'bothy_hub_evictions_total{instance="a"}', values: 0x10 5x169}
  - {series: 'bothy_works_failures_total{instance="a"}', values: 0+1x10 10x169}
  - {series: 'bothy_works_held{instance="a"}', values: 0x180}
  - {series: 'bothy_daemon_upgrade_steps_total{instance="manager", step="deleted"}', values: 0+1x180}
  - {series: 'bothy_csr_refused_total{instance="manager", reason="InvalidRequest"}', values: 3x180}
  - {series: 'cluster_ready_state{instance="manager", member_cluster="a"}', values: 1x30 0x20 1x128}
  - {series: 'cluster_ready_state{instance="a", member_cluster="a"}', values: 0x180}
  - {series: 'bothy_build_info{instance="manager"}', values: 1x180}
  - {series: 'bothy_build_info{instance="standby"}', values: 1x180}
  - {series: 'leader_election_master_status{instance="manager", name="bothy-manager"}', values: 1x180}
  - {series: 'leader_election_master_status{instance="standby", name="bothy-manager"}', values: 0x180}
  - {series: 'leader_election_master_status{instance="other", name="kube-scheduler"}', values: 0x180}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 3h, exp_samples: []}

- name: every fault
  interval: 1m
  input_series:
  - {series: 'bothy_link_up{instance="a", role="node"}', values: 0x90}
  - {series: 'bothy_certificate_renewal_timestamp_seconds{instance="a", certificate="client"}', values: 60x90}
  - {series: 'bothy_certificate_expiry_timestamp_seconds{instance="a", certificate="client"}', values: 86400x90}
  - {series: 'bothy_certificate_expiry_timestamp_seconds{instance="manager", certificate="webhook"}', values: 86400x90}
  - {series: 'bothy_store_behind{instance="a", store="hub"}', values: 1x90}
  - {series: 'bothy_store_damage_total{instance="a", store="hub"}', values: 0x60 1x29}
  - {series: 'bothy_offline_reboot_ready{instance="a"}', values: 0x90}
  - {series: 'bothy_store_bytes{instance="a", store="hub"}', values: 9x90}
  - {series: 'bothy_hub_evictions_total{instance="a"}', values: 0+1x90}
  - {series: 'bothy_works_failures_total{instance="a"}', values: 0+2x90}
  - {series: 'bothy_works_held{instance="a"}', values: 12x90}
  - {series: 'bothy_static_pod_failures_total{instance="a"}', values: 0x60 1x29}
  - {series: 'bothy_daemon_upgrade_steps_total{instance="manager", step="failed"}', values: 0x60 1x29}
  - {series: 'bothy_csr_refused_total{instance="manager", reason="InvalidRequest"}', values: 0x60 1x29}
  - {series: 'bothy_build_info{instance="a"}', values: 1x90}
  - {series: 'leader_election_master_status{instance="a", name="karmada-agent-a"}', values: 0x90}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 90m
    exp_samples:
    - {labels: '{alertname="BothyLinkDown"}', value: 1}
    - {labels: '{alertname="BothyCertificateRenewalOverdue"}', value: 1}
    - {labels: '{alertname="BothyCertificateExpiring"}', value: 2}
    - {labels: '{alertname="BothyStoreFailing"}', value: 1}
    - {labels: '{alertname="BothyStoreDamaged"}', value: 1}
    - {labels: '{alertname="BothyOfflineRebootUnsafe"}', value: 1}
    - {labels: '{alertname="BothyCacheOverBudget"}', value: 1}
    - {labels: '{alertname="BothyWorksFailing"}', value: 1}
    - {labels: '{alertname="BothyWorksHeld"}', value: 1}
    - {labels: '{alertname="BothyUpgradeFailed"}', value: 2}
    - {labels: '{alertname="BothyNoLeader"}', value: 1}
    - {labels: '{alertname="BothyManagerAbsent"}', value: 1}
    - {labels: '{alertname="BothyCertificateRequestRefused"}', value: 1}

- name: a member that stays away
  interval: 1m
  input_series:
  - {series: 'bothy_link_up{instance="manager"}', values: 1x60}
  - {series: 'cluster_ready_state{instance="manager", member_cluster="a"}', values: 0x60}
  promql_expr_test:
  - expr: count by (alertname, member_cluster) (ALERTS{alertstate="firing"})
    eval_time: 60m
    exp_samples:
    - {labels: '{alertname="BothyMemberNotReady", member_cluster="a"}', value: 1}
