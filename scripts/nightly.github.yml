# Copy to .github/workflows/nightly.yml. The runner needs Rust and a GPU to itself.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two at once would disturb each other's times.
concurrency: nightly

jobs:
  nightly:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      # The history is outside the checkout, which is cleaned for each run.
      - run: scripts/nightly reports "$HOME/coincide/history.jsonl" scalar sim cuda opencl
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports
