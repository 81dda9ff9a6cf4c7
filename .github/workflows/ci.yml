name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Keep the models that the tests download
        uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: models-${{ hashFiles('tests/**/*.py') }}
          restore-keys: models-
      - run: .ci/run
        env:
          TORCH_INDEX_URL: https://download.pytorch.org/whl/cpu
          HF_HUB_DISABLE_TELEMETRY: "1"

  lowest-versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/lowest
        env:
          UV_TORCH_BACKEND: cpu
          HF_HUB_DISABLE_TELEMETRY: "1"
