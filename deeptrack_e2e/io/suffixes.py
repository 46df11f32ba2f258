"""The file types that are read as video."""

TIFFS = (".tif", ".tiff")
IMAGES = (".png", ".jpg", ".jpeg", ".bmp")
MOVIES = (".mp4", ".avi", ".mov", ".m4v")
ARRAYS = (".npy",)
