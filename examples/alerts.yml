# SPDX-License-Identifier: GPL-2.0-only OR MIT
# Example Prometheus rules for the output of "sframectl status --prometheus".
groups:
  - name: sframe_unwind
    rules:
      - alert: SframeDaemonDown
        expr: sframe_unwind_daemon == 0
        for: 5m
        annotations:
          summary: sframed is not running, so new files get no table.
          action: Run "systemctl start sframed".

      - alert: SframeFeatureLost
        expr: sframe_unwind_feature_lost == 1
        annotations:
          summary: The feature {{ $labels.feature }} does not work on this kernel.
          action: Run "sframectl doctor".

      # A held sample that was finished later counts as whole.
      - alert: SframeStacksCut
        expr: |
          (
            sum without (reason) (rate(sframe_unwind_ends_total{reason="root"}[15m]))
            + rate(sframe_unwind_held_whole_total[15m])
          ) / (rate(sframe_unwind_walks_total[15m]) > 10) < 0.95
        for: 30m
        annotations:
          summary: More than one stack in twenty is cut.
          action: Run "sframectl explain --all".

      - alert: SframeBudgetTooSmall
        expr: rate(sframe_unwind_ends_total{reason="table_evicted"}[15m]) > 1
        for: 30m
        annotations:
          summary: Stacks are cut because their tables do not fit in memory.
          action: Raise the module parameter table_budget_mb.

      - alert: SframeLimitReached
        expr: |
          increase(sframe_unwind_files_over_limit_total[1h])
          + increase(sframe_unwind_mappings_over_limit_total[1h])
          + increase(sframe_unwind_allocations_failed_total[1h]) > 0
        annotations:
          summary: The module has refused work, for a limit or for lack of memory.
          action: Read the kernel log.
