"""Rules: term lists, regular expressions and built-in patterns, which find entities beside the model."""
