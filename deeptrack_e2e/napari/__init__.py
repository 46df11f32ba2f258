"""The napari plug-in. napari.yaml names what it offers."""
