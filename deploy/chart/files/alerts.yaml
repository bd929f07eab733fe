# Prometheus rules. The chart wraps them in a PrometheusRule; they also load as they are.
groups:
  - name: signpost
    rules:
      - alert: SignpostNoLeader
        # With --dns=false, a leader that serves certificates has no names.
        expr: absent(signpost_names) unless on () (signpost_leader == 1 and signpost_certificates_paused)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No signpost replica leads, so DNS records are not kept current."
      # These two look back, so that a problem which is gone during a retry or a restart still counts as lasting.
      - alert: SignpostProblems
        expr: max by (reason) (max_over_time(signpost_problems{severity="error"}[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} problems have the reason {{ $labels.reason }}. signpost status has their causes and remedies."
      - alert: SignpostWarnings
        expr: max by (reason) (max_over_time(signpost_problems{severity="warning"}[5m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} warnings have the reason {{ $labels.reason }}. All works, though perhaps not as it was meant to."
      - alert: SignpostDeletionsHeld
        expr: max by (provider, zone) (signpost_held_deletions) > 0
        labels: {severity: warning}
        annotations:
          summary: "The removal of {{ $value }} names in {{ $labels.zone }} is held. Restore their objects, or run signpost approve."
      - alert: SignpostProviderDown
        expr: min by (provider) (signpost_provider_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The provider {{ $labels.provider }} cannot list its zones. signpost status has the cause."
      - alert: SignpostZoneDown
        expr: min by (provider, zone) (signpost_zone_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.zone }} cannot be read or written at {{ $labels.provider }}. signpost status has the cause."
      - alert: SignpostNamesFailing
        expr: max(signpost_names{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} names cannot be published. signpost status lists them."
      - alert: SignpostDuplicateOwner
        expr: max by (zone) (signpost_duplicate_owner_names) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Another install writes to {{ $labels.zone }} with the same owner. Give each its own."
      - alert: SignpostSourceUnreadable
        expr: min by (kind) (signpost_source_readable) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} objects cannot be read, so changes to them are not published."
      - alert: SignpostPublicAddressStale
        expr: max by (family) (signpost_public_address_stale) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The public {{ $labels.family }} address cannot be confirmed. Names keep the last one."
      - alert: SignpostCertificateNotReady
        expr: max by (namespace, name) (certmanager_certificate_ready_status{condition!="True"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Certificate {{ $labels.namespace }}/{{ $labels.name }} is not ready. Its conditions have the cause."
      - alert: SignpostCertificateKindUnreadable
        expr: max(signpost_certificates_unreadable_kinds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A kind that certificates depend on cannot be read. signpost status names it."
      - alert: SignpostRenewalOverdue
        expr: max by (namespace, name) (time() - ((certmanager_certificate_renewal_timestamp_seconds > 0) + certmanager_certificate_expiration_timestamp_seconds) / 2) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The Certificate {{ $labels.namespace }}/{{ $labels.name }} is past halfway from its renewal time to its expiry."
      - alert: SignpostHookFailing
        expr: sum by (hook) (increase(signpost_hook_runs_total{result="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The hook {{ $labels.hook }} keeps failing. Its output is in the log of the hooks pod."
