groups:
  - name: tickwise
    rules:
      - alert: TickwiseRoleDown
        expr: up{job="tickwise"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          action: Read its log and start it again. It resumes from its checkpoint.

      - alert: TickwiseFeedStalled
        expr: sum(rate(tickwise_ticks_learned_total[2m])) == 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: No tick has reached a learner for 5 minutes.
          action: If the market is open, read the streamer's log and check its reconnects.

      - alert: TickwiseLagGrowing
        expr: tickwise_lag_messages > 100 and deriv(tickwise_lag_messages[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.loop }} on {{ $labels.instance }} keeps falling behind."
          action: Start another, or lighten the work with tickwise set (trials, period).

      # A true model is rejected one time in twenty, so only a long spell means anything.
      - alert: TickwiseModelRejected
        expr: max by (symbol) (tickwise_ks - tickwise_ks_threshold) > 0
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "The K-S test has rejected the forecasts of {{ $labels.symbol }} for 6 hours."
          action: Distrust its estimates. Look for bad ticks, then try a shorter window.

      # Written so that it also fires when no pricer reports at all.
      - alert: TickwiseEstimatesStale
        expr: |
          max by (symbol) (changes(tickwise_spot[2m]) > 0 and tickwise_ready == 1)
          unless on (symbol) tickwise_estimate_age_seconds < 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.symbol }} moves, and its estimates do not."
          action: Read the pricers' logs for a missing rate or contract, or start another pricer.

      - alert: TickwiseCheckpointsFailing
        expr: tickwise_checkpoint_age_seconds > 300
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has saved no checkpoint for 5 minutes."
          action: Check the store's connection and disk, and that the run is not paused.
