#!/usr/bin/env bash
# The whole scheduler. sm-tick runs it, or a tick.sh that you put beside config.toml:
# start yours from `sm-tick --print`. Each line runs even if the one before failed.
set -o pipefail
status=0

sm-queue sync || status=1
sm-queue list | sm-pick | sm-memgate | sm-run || status=1
# A job that has lost its supervisor keeps its slot, so new jobs need not wait for this line.
sm-queue list --status running,investigating | sm-reap --apply || status=1
# These return at once, so that a slow server delays no start.
sm-forge sync --background || status=1
sm-phone sync --background || status=1

exit "$status"
