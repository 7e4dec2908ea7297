"""Formats that mark entities inside the text, as in [Mira](PER) or <PER>Mira</PER>."""
