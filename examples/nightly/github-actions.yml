# Copy this to .github/workflows/ in the repository whose crashes/ folder is the corpus, and set the
# repository variable REDUCE_PACKAGE to what pip should install reduce from: a wheel or a git URL.
name: Nightly crash corpus

on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each start from the same history.
concurrency: crash-corpus

jobs:
  reduce:
    runs-on: ubuntu-latest
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install reduce, and tonight's compilers apart from it
        env:
          REDUCE_PACKAGE: ${{ vars.REDUCE_PACKAGE }}
        run: |
          pip install "${REDUCE_PACKAGE:?set this repository variable}"
          python -m venv "$RUNNER_TEMP/toolchain"
          "$RUNNER_TEMP/toolchain/bin/pip" install --pre jax jaxlib iree-base-compiler
      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: nightly
          key: crash-corpus-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: crash-corpus-
      - name: Reduce
        run: >
          reduce corpus crashes -o nightly --toolchain "$RUNNER_TEMP/toolchain"
          --budget 2h --fail-on new --fail-on back
      # A step of its own, since actions/cache saves nothing when a job fails.
      - name: Save the history
        if: always()
        uses: actions/cache/save@v4
        with:
          path: nightly
          key: crash-corpus-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the summary
        if: always()
        run: cat nightly/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: crash-corpus
          path: |
            nightly/index.html
            nightly/summary.json
            nightly/junit.xml
            nightly/groups
