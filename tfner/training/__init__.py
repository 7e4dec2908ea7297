"""The training loop and what feeds it. `run` imports TensorFlow only once its inputs have passed their checks."""
