"""`tfner serve`: TF Serving's REST API, a page and a Label Studio backend. TensorFlow loads with the first version."""
