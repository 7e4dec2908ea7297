#!/usr/bin/env bash
# Installs the last commit as docs/devices.md does for a TPU VM, and checks it without a TPU: the TPU kernels are
# registered, and the strategy and export tests pass on the CPU. The TPU's driver, libtpu, is left out.
#
#   tools/checks/tpu_install.sh
set -euo pipefail
checkout="$(git -C "$(dirname "$0")" rev-parse --show-toplevel)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
git clone --quiet "$checkout" "$scratch"
cd "$scratch"

python3 -m venv .venv
.venv/bin/pip install --quiet --no-compile . 'tensorflow==2.20.*' hypothesis pytest pyyaml

# The TPU build cannot run XLA on a CPU, so the tests that need it run now, in the ordinary build of the same version.
compiled_export='other_tokenizers_and_decoders and True'
.venv/bin/pytest -q --tb=short tests/runs/test_strategies.py tests/exporting/test_saved_model.py \
  -k "steps_equal or cudnn or bfloat16 or ($compiled_export)"

.venv/bin/pip install --quiet --no-compile --no-deps tensorflow-tpu==2.20.0
if grep -v 'requires libtpu, which is not installed' <(.venv/bin/pip check); then
  exit 1
fi

# These stop TensorFlow from loading a system's libtpu, and from contacting a cloud's metadata service.
export TPU_LOAD_LIBRARY=0 TPU_SKIP_MDS_QUERY=true NO_GCE_CHECK=true TF_CPP_MIN_LOG_LEVEL=3
.venv/bin/python - <<'PYTHON'
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

# A TPUStrategy starts the TPU, compiles a step and runs it with these. The ordinary wheel has none of them.
for name in ("_ConfigureDistributedTPU", "TPUCompile", "_TPUCompileMlir", "TPUExecute", "TPUExecuteAndUpdateVariables"):
    devices = [kernel.device_type for kernel in get_registered_kernels_for_op(name).kernel]
    if not devices:
        raise SystemExit(f"{name} has no kernel.")
    print(f"{name} has a kernel for {', '.join(devices)}.")
PYTHON
.venv/bin/pytest -q --tb=short -rfEs tests/runs/test_strategies.py tests/exporting/test_{export,saved_model}.py \
  -k "not ($compiled_export)"
