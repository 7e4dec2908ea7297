"""The `tfner` command. Each command's module has `define_flags` and `run`, and its docstring is its help."""
