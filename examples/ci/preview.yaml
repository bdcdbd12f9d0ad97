# Copy this to .github/workflows/, and name the file that holds your sources or sets.
name: preview
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  preview:
    runs-on: ubuntu-latest
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      GH_TOKEN: ${{ github.token }}
      NUMBER: ${{ github.event.number }}
    steps:
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}
    - uses: actions/setup-go@v5
      with: {go-version: stable, cache: false}
    - run: go install github.com/flotilla-cd/flotilla/cmd/flotilla@latest
    - run: flotilla diff argocd.yaml --base "$BASE" -o markdown >"$RUNNER_TEMP/preview.md"
    # A change that breaks an app fails the step above, and is still reported.
    - if: ${{ !cancelled() }}
      run: gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/preview.md"
