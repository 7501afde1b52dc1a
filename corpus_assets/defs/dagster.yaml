# Settings for a Dagster instance. `corpus` copies them into a home that has none.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 4
run_monitoring:
  enabled: true
# A run whose process was killed is tried once more, and resumes. One that failed with a message is not.
run_retries:
  enabled: true
  max_retries: 1
  retry_on_asset_or_op_failure: false
