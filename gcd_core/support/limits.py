"""The largest inputs that are accepted. Anything past one is refused before the long work starts."""

IMAGE_PIXELS = 200_000_000
IMAGE_BYTES = 2 * 1024**3
IMAGES = 2_000_000
CATEGORIES = 5_000
TABLE_BYTES = 200 * 1024**2
BOX_FILE_BYTES = 1024**3
TABLE_COLUMNS = 1_000
ZIP_BYTES = 50 * 1024**3
ARRAY_BYTES = 16 * 1024**3
