#!/usr/bin/env bash
# Checks that `pip install` needs no compiler on any Python and platform that docs/devices.md names.
#
#   tools/checks/wheels.sh [EXTRA...]
#
# pip evaluates environment markers for the interpreter that runs it, so uv chooses the versions. It may choose a
# release without a wheel, as pip would. `pip download` must then find a wheel of each. It needs uv and pip on the PATH,
# and about 5 GB of temporary space.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
export MACOSX_DEPLOYMENT_TARGET=14.0
status=0

# Takes a version of Python, uv's name for a platform, and pip's tags for it.
check() {
  local python="$1" platform="$2" tags=("${@:3}")
  # seqeval has no wheel, and is pure Python.
  uv pip compile setup.py "${extras[@]}" --quiet --no-emit-package=seqeval \
    --python-version="$python" --python-platform="$platform" > "$scratch/versions.txt" &&
    pip download --requirement="$scratch/versions.txt" --quiet --no-deps --only-binary=:all: \
      --python-version="$python" "${tags[@]/#/--platform=}" --dest="$scratch/wheels"
}

extras=("${@/#/--extra=}")
for python in 3.11 3.12 3.13 3.14; do
  for target in \
    "x86_64-manylinux_2_28 $(echo manylinux_2_{28..5}_x86_64 manylinux2014_x86_64)" \
    "aarch64-manylinux_2_28 $(echo manylinux_2_{28..17}_aarch64 manylinux2014_aarch64)" \
    "aarch64-apple-darwin macosx_14_0_arm64"; do
    read -r -a names <<< "$target"
    if check "$python" "${names[@]}"; then
      echo "Python $python on ${names[0]}: ok"
    else
      echo "Python $python on ${names[0]}: FAILED"
      status=1
    fi
  done
done
exit $status
