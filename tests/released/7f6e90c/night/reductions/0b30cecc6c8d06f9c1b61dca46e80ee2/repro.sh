#!/bin/sh
# Exit status: 1 on this bug, 0 on success, 125 on any other failure.
cd "$(dirname "$0")" || exit 125
say() { printf 'repro.sh: %s\n' "$1" >&2; }
need() { command -v "$1" >/dev/null || { say "$1 is not on PATH"; exit 125; }; }
prints() { other="the output lacks: $1"; printf '%s\n' "$output" | grep -aqF -e "$1"; }

is_the_bug() {
  [ "$status" -ne 0 ] &&
  prints 'cannot place sine in buf' &&
  prints 'of shape'
}

need sh
failure= other=
output=$(sh standin-cc reduced.hlo 2>&1)
status=$?
printf '%s\n' "$output"
say "exit status $status"
if is_the_bug; then
  say "the bug is there"
  exit 1
fi
if [ "$status" -ne 0 ]; then failure="exit status $status${other:+; $other}"; fi
if [ -n "$failure" ]; then
  say "another failure, not this bug ($failure)"
  exit 125
fi
say "the bug does not show"
