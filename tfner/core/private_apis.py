"""Every private interface of TensorFlow and tensorflow-text that tfner uses."""


def is_tpu_build() -> bool:
    """Whether TensorFlow is the `tensorflow-tpu` build, which has the TPU kernels and cannot run XLA on a CPU."""
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    return bool(get_registered_kernels_for_op("TPUExecute").kernel)
