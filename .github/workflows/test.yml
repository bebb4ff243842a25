name: Test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test
      - run: SM_PORTABLE=1 scripts/test -- supervise:: reap:: memgate::
      - run: scripts/demo
  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo clippy --locked --all-targets -- -D warnings
      # The other end-to-end tests watch their processes through /proc, and use GNU tools.
      - run: cargo test --locked --lib
      - run: scripts/test -- pick:: classify:: lint:: setup::launchd::
      - run: /bin/bash scripts/demo
      - name: The sandbox confines
        run: |
          mkdir "$RUNNER_TEMP/room" && cd "$RUNNER_TEMP/room"
          "$GITHUB_WORKSPACE/target/debug/sm-sandbox" -- sh -c 'echo >inside && ! (echo >../outside)'
