"""The recipes that leave the encoder frozen and make only a linear head: from names, examples or an earlier model."""
