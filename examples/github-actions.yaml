# A GitHub Actions workflow that rolls out kubelet/ on each push to main. docs/pipelines.md explains it.
# Both runners need the rollout command and a kubeconfig: the first for a member of hashroll:viewers, and the second for
# a member of hashroll:operators.
name: kubelet config
on:
  pull_request:
    paths: [kubelet/**]
  push:
    branches: [main]
    paths: [kubelet/**]
permissions:
  contents: read

jobs:
  check:
    runs-on: [self-hosted, hashroll]
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - run: rollout plan kubelet/ --replace --markdown > plan.md
      # A plan that refuses fails the job, and is posted all the same.
      - if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        run: gh pr comment ${{ github.event.number }} --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}

  roll-out:
    if: github.event_name == 'push'
    needs: check
    runs-on: [self-hosted, hashroll, cluster-access]
    # One commit at a time. A job that is cancelled all the same does no harm.
    concurrency: kubelet-default
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
        with:
          # Not this run's commit: running an old job again must not bring its files back.
          ref: main
      - run: rollout apply kubelet/ --replace --message "commit $(git rev-parse --short HEAD)"
