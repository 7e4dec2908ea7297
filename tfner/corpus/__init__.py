"""Records, words, tag schemes and file formats. Nothing here imports TensorFlow."""
