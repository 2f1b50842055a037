# .github/workflows/th-gate.yml: signs the receipts of a task's branch. Run it from the default branch, so that
# the work cannot change it:
#
#   git push origin th/ID && gh workflow run th-gate.yml -f branch=th/ID
#   gh run download --name signed && th-gate accept < signed.jsonl && th-journal retry ID
#
# TH_ARCHIVE is the address of th's release archive. Keep the secret TH_GATE_KEY in the environment `signing`,
# and allow that environment to the default branch only.
name: th-gate
on:
  workflow_dispatch:
    inputs:
      branch: { required: true, type: string }
permissions: { contents: read }
env:
  TH_ARCHIVE: ${{ vars.TH_ARCHIVE }}
jobs:
  # Runs the work's code, and has no key.
  check:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
        with: { ref: "${{ inputs.branch }}", fetch-depth: 0, persist-credentials: false }
      - run: curl -fsSL "$TH_ARCHIVE" | sudo tar xz -C /usr/local --strip-components 1
      # Status 1 is a refusal, if only for the missing signature. `sign` looks at the receipts itself.
      - run: th-gate check --network --base "$(git merge-base HEAD "$GITHUB_SHA")" > "$RUNNER_TEMP/receipts.jsonl" || [ $? = 1 ]
      - uses: actions/upload-artifact@v4
        with: { name: receipts, path: "${{ runner.temp }}/receipts.jsonl" }
  # Has the key, and runs none of the work's code.
  sign:
    needs: check
    runs-on: ubuntu-22.04
    environment: signing
    steps:
      - uses: actions/checkout@v4
        with: { ref: "${{ inputs.branch }}", fetch-depth: 0, persist-credentials: false }
      - run: curl -fsSL "$TH_ARCHIVE" | sudo tar xz -C /usr/local --strip-components 1
      - uses: actions/download-artifact@v4
        with: { name: receipts, path: "${{ runner.temp }}" }
      - env: { KEY: "${{ secrets.TH_GATE_KEY }}" }
        run: |
          cd "$RUNNER_TEMP" && umask 077 && printf '%s\n' "$KEY" > key
          base=$(git -C "$GITHUB_WORKSPACE" merge-base HEAD "$GITHUB_SHA")
          th-gate sign -C "$GITHUB_WORKSPACE" --base "$base" --key key < receipts.jsonl > signed.jsonl
      - uses: actions/upload-artifact@v4
        with: { name: signed, path: "${{ runner.temp }}/signed.jsonl" }
