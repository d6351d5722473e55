name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests need perf events, ptrace and mount namespaces.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates curl git procps
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: sysctl kernel.perf_event_paranoid=2 kernel.kptr_restrict=0
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # debootstrap needs to mount.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: scripts/package
      - run: scripts/check-install wheel dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/
