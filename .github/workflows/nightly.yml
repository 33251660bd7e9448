name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

env:
  ORT_DISABLE_TELEMETRY: "1"
  # Drop this on a runner with a GPU: it selects the CPU build of PyTorch.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  measure:
    # Hosted runners differ in their CPU from night to night. One machine of your own gives steadier timings.
    runs-on: ${{ vars.NIGHTLY_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 120
    outputs:
      site: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Restore the earlier nights
        uses: actions/cache/restore@v4
        with:
          path: site/nights
          key: nights-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nights-
      - run: pip install nox && nox -s nightly -- --site site
      - name: Keep the nights, also after a slowdown
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        uses: actions/cache/save@v4
        with:
          path: site/nights
          key: nights-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Gather the site
        if: ${{ !cancelled() && hashFiles('site/index.html') != '' }}
        run: |
          cat site/summary.md >> "$GITHUB_STEP_SUMMARY"
          mkdir public
          cp -r site/index.html site/summary.md site/tables public/
      - id: site
        if: ${{ !cancelled() && hashFiles('public/index.html') != '' }}
        uses: actions/upload-pages-artifact@v3
        with:
          path: public

  publish:
    needs: measure
    if: ${{ !cancelled() && needs.measure.outputs.site == 'success' && vars.NIGHTLY_PAGES == 'true' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
