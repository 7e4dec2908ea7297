"""The requests and outputs of a served model, and the client that sends them. It imports no TensorFlow."""
