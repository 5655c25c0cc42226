# Copy this to .github/workflows/ in your sampler's repository, beside a suite such as examples/suite.yaml.
# Set the repository variable SAMPLERCHECK to what pip should install: the git URL of a pinned commit, or a wheel.
name: Sampler gate

on:
  pull_request:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install samplercheck
        env:
          SAMPLERCHECK: ${{ vars.SAMPLERCHECK }}
        run: pip install "${SAMPLERCHECK:?set the repository variable SAMPLERCHECK}"
      # Build your sampler here, at the path that the suite names.
      - name: Gate
        run: samplercheck gate --suite suite.yaml --timeout 1800 --junit gate.xml --json gate.json --markdown gate.md
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: sampler-gate
          path: |
            gate.xml
            gate.json
