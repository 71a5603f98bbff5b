#!/bin/sh
# A whole CI job: judge NEW against BASE, and leave the evidence in OUT.
#
#   examples/regression-gate.sh BASE NEW [OUT [flags of `perfkit compare`...]]
#
# Exits 0 if the gate passes, 1 on a regression or a failed benchmark, and 2 on unusable input.
set -u

if [ "$#" -lt 2 ]; then
    echo "usage: $0 BASE NEW [OUT [flags of 'perfkit compare'...]]" >&2
    exit 2
fi
base=$1
new=$2
out=${3:-regression-gate}
shift $(($# < 3 ? 2 : 3))

mkdir -p -- "$out" || exit 2
rm -f -- "$out/junit.xml" # an earlier job's results must not pass for this one's

# Not a pipe into `tee`, which would hide the exit status.
perfkit compare --format markdown --junit "$out/junit.xml" "$@" -- "$base" "$new" >"$out/comment.md"
status=$?
cat -- "$out/comment.md"
exit "$status"
