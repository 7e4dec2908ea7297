"""One module for each kind of document. `registry.KINDS` lists them."""
