# promtool test rules alerts.test.yml. Beside each series that must fire are some that must not.
rule_files: [alerts.yml]

tests:
  - name: a role that is down
    interval: 1m
    input_series:
      - { series: 'up{job="tickwise", instance="down"}', values: 1 0x5 }
      - { series: 'up{job="tickwise", instance="restarted"}', values: 1 1 1 0 1 }
      - { series: 'up{job="other", instance="down"}', values: 0x5 }
    alert_rule_test:
      - eval_time: 3m
        alertname: TickwiseRoleDown
        exp_alerts:
          - exp_labels: { severity: critical, job: tickwise, instance: down }
            exp_annotations:
              summary: down does not answer.
              action: Read its log and start it again. It resumes from its checkpoint.

  - name: a stalled feed
    interval: 15s
    input_series:
      - { series: 'tickwise_ticks_learned_total{instance="busy"}', values: 0+10x40 400x40 }
      - { series: 'tickwise_ticks_learned_total{instance="idle"}', values: 0x80 }
    alert_rule_test:
      - { eval_time: 14m, alertname: TickwiseFeedStalled }
      - eval_time: 16m
        alertname: TickwiseFeedStalled
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No tick has reached a learner for 5 minutes.
              action: If the market is open, read the streamer's log and check its reconnects.

  - name: growing lag
    interval: 15s
    input_series:
      - { series: 'tickwise_lag_messages{instance="slow", loop="learner"}', values: 0+50x40 }
      - { series: 'tickwise_lag_messages{instance="mending", loop="learner"}', values: 9000-50x40 }
      - { series: 'tickwise_lag_messages{instance="close", loop="learner"}', values: 0+1x40 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TickwiseLagGrowing }
      - eval_time: 8m
        alertname: TickwiseLagGrowing
        exp_alerts:
          - exp_labels: { severity: warning, instance: slow, loop: learner }
            exp_annotations:
              summary: The learner on slow keeps falling behind.
              action: Start another, or lighten the work with tickwise set (trials, period).

  - name: a rejected model, which moves to another learner
    interval: 1m
    input_series:
      - { series: 'tickwise_ks{symbol="BAD", instance="a"}', values: 0.12x200 }
      - { series: 'tickwise_ks_threshold{symbol="BAD", instance="a"}', values: 0.085x200 }
      - { series: 'tickwise_ks{symbol="BAD", instance="b"}', values: _x200 0.12x200 }
      - { series: 'tickwise_ks_threshold{symbol="BAD", instance="b"}', values: _x200 0.085x200 }
      - { series: 'tickwise_ks{symbol="UNLUCKY"}', values: 0.05x100 0.09x300 }
      - { series: 'tickwise_ks_threshold{symbol="UNLUCKY"}', values: 0.085x400 }
    alert_rule_test:
      - { eval_time: 5h, alertname: TickwiseModelRejected }
      - eval_time: 6h10m
        alertname: TickwiseModelRejected
        exp_alerts:
          - exp_labels: { severity: warning, symbol: BAD }
            exp_annotations:
              summary: The K-S test has rejected the forecasts of BAD for 6 hours.
              action: Distrust its estimates. Look for bad ticks, then try a shorter window.

  - name: stale estimates
    interval: 15s
    input_series:
      - { series: 'tickwise_spot{symbol="STALE"}', values: 100+1x40 }
      - { series: 'tickwise_ready{symbol="STALE"}', values: 1x40 }
      - { series: 'tickwise_estimate_age_seconds{symbol="STALE"}', values: 0+15x40 }
      - { series: 'tickwise_spot{symbol="UNPRICED"}', values: 100+1x40 }
      - { series: 'tickwise_ready{symbol="UNPRICED"}', values: 1x40 }
      - { series: 'tickwise_spot{symbol="FRESH"}', values: 100+1x40 }
      - { series: 'tickwise_ready{symbol="FRESH"}', values: 1x40 }
      - { series: 'tickwise_estimate_age_seconds{symbol="FRESH"}', values: 1x40 }
      - { series: 'tickwise_spot{symbol="CLOSED"}', values: 100x40 }
      - { series: 'tickwise_ready{symbol="CLOSED"}', values: 1x40 }
      - { series: 'tickwise_estimate_age_seconds{symbol="CLOSED"}', values: 0+15x40 }
      - { series: 'tickwise_spot{symbol="WARMING"}', values: 100+1x40 }
      - { series: 'tickwise_ready{symbol="WARMING"}', values: 0x40 }
    alert_rule_test:
      - { eval_time: 2m, alertname: TickwiseEstimatesStale }
      - eval_time: 5m
        alertname: TickwiseEstimatesStale
        exp_alerts:
          - exp_labels: { severity: critical, symbol: STALE }
            exp_annotations:
              summary: STALE moves, and its estimates do not.
              action: &price Read the pricers' logs for a missing rate or contract, or start another pricer.
          - exp_labels: { severity: critical, symbol: UNPRICED }
            exp_annotations:
              summary: UNPRICED moves, and its estimates do not.
              action: *price

  - name: failing checkpoints
    interval: 1m
    input_series:
      - { series: 'tickwise_checkpoint_age_seconds{instance="failing"}', values: 0+60x10 }
      - { series: 'tickwise_checkpoint_age_seconds{instance="saving"}', values: 4x10 }
    alert_rule_test:
      - { eval_time: 5m, alertname: TickwiseCheckpointsFailing }
      - eval_time: 8m
        alertname: TickwiseCheckpointsFailing
        exp_alerts:
          - exp_labels: { severity: critical, instance: failing }
            exp_annotations:
              summary: failing has saved no checkpoint for 5 minutes.
              action: Check the store's connection and disk, and that the run is not paused.
