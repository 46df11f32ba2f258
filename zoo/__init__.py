"""The shipped models: their files, manifest and recipes."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach(__name__, ["publish", "recipes"])
