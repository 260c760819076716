# Copy this to .github/workflows/. It fails a pull request unless the pipeline passes.
name: evaluate
on: pull_request
permissions: {contents: read}
jobs:
  evaluate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.13"}
      - name: Install
        run: pip install "$JURAT_SOURCE"
        env:
          JURAT_SOURCE: ${{ vars.JURAT_SOURCE }}
      - name: Evaluate
        run: jurat run jurat.yaml --trigger ci --max-cost 5
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - name: Export
        if: always()
        run: |
          jurat export 1 --out reports/report.html
          jurat export 1 --out reports/junit.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: evaluation, path: reports}
