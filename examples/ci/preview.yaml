# Copy this to .github/workflows/, and name the file that holds your sources or sets.
name: preview
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: preview-${{ github.event.number }}
  cancel-in-progress: true
jobs:
  preview:
    runs-on: ubuntu-latest
    env:
      DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      NUMBER: ${{ github.event.number }}
    steps:
    # Apps may follow any branch or tag, so the clone must have them all.
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}
    - uses: actions/setup-go@v5
      with: {go-version: stable, cache: false}
    - run: go install github.com/flotilla-cd/flotilla/cmd/flotilla@latest

    # The checkout is the pull request merged into the newest commit of its base, which is the merge's first parent.
    - id: diff
      run: |
        git remote set-head origin "$DEFAULT_BRANCH"
        flotilla diff argocd.yaml --base HEAD^1 --into "$GITHUB_BASE_REF" -o markdown >"$RUNNER_TEMP/preview.md"

    # A change that breaks an app fails the step above, and is still reported.
    - id: summary
      if: ${{ !cancelled() && steps.diff.outcome != 'skipped' }}
      run: cat "$RUNNER_TEMP/preview.md" >>"$GITHUB_STEP_SUMMARY"

    # The token of a fork's pull request cannot comment, so that has only the summary.
    - id: comment
      if: ${{ !cancelled() && steps.summary.outcome == 'success' && github.event.pull_request.head.repo.full_name == github.repository }}
      env:
        GH_TOKEN: ${{ github.token }}
        # All workflows comment as one user. This tells the preview's comment from the others.
        MARK: <!-- flotilla diff -->
      run: |
        body="$RUNNER_TEMP/comment.md"
        { echo "$MARK"; cat "$RUNNER_TEMP/preview.md"; } >"$body"
        issues="repos/$GITHUB_REPOSITORY/issues"
        ids=$(gh api "$issues/$NUMBER/comments" --paginate \
          --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id')
        if [ -n "$ids" ]; then
          gh api "$issues/comments/$(echo "$ids" | tail -n 1)" --method PATCH --field "body=@$body" --silent
        else
          gh api "$issues/$NUMBER/comments" --method POST --field "body=@$body" --silent
        fi
