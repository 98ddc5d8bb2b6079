# Copy this to .github/workflows/ in the repository whose crashes/ folder is the corpus, and set
# three repository variables:
#   REDUCE_PACKAGE       what pip should install reduce from: a wheel or a git URL
#   JAX_NIGHTLY_INDEX    the index that JAX's installation guide gives under "JAX nightly installation"
#   IREE_NIGHTLY_LINKS   the --find-links page that IREE's Python guide gives under "Nightly releases"
# Neither puts its nightlies on pip's own index, so --pre alone would get the latest release.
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
          JAX_NIGHTLY_INDEX: ${{ vars.JAX_NIGHTLY_INDEX }}
          IREE_NIGHTLY_LINKS: ${{ vars.IREE_NIGHTLY_LINKS }}
        run: |
          pip install "${REDUCE_PACKAGE:?set this repository variable}"
          python -m venv "$RUNNER_TEMP/toolchain"
          "$RUNNER_TEMP/toolchain/bin/pip" install --pre jax jaxlib \
            --extra-index-url "${JAX_NIGHTLY_INDEX:?set this repository variable}"
          "$RUNNER_TEMP/toolchain/bin/pip" install --pre iree-base-compiler iree-base-runtime \
            --find-links "${IREE_NIGHTLY_LINKS:?set this repository variable}"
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
