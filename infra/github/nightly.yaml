# Copy this to .github/workflows/. With no variables set it trains on GitHub's runner, against the shipped student.
name: nightly

on:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:

permissions:
  contents: read
concurrency: nightly

jobs:
  nightly:
    # A cluster needs a runner inside its network.
    runs-on: ${{ vars.AEROGRASP_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make .venv/installed
      # Not through make, which would turn every exit status into 2.
      - run: .venv/bin/aerograsp nightly out=nightly ${STORAGE:+"storage=$STORAGE"}
        env:
          STORAGE: ${{ vars.AEROGRASP_STORAGE }}
          RAY_ADDRESS: ${{ vars.RAY_ADDRESS }}
          MLFLOW_TRACKING_URI: ${{ vars.MLFLOW_TRACKING_URI }}
          RAY_AUTH_TOKEN: ${{ secrets.RAY_AUTH_TOKEN }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: nightly
          path: nightly
