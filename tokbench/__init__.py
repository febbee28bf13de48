"""Train tokenizers, see which suits your text, and turn the text into training data."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `import tokbench` costs nothing.
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
