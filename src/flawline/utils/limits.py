"""Size limits above which input is rejected. docs/data.md lists them."""

MAX_PIXELS = 150_000_000
MAX_LABEL_BYTES = 200_000_000  # an XML, JSON or CSV file, which may annotate a whole data set
MAX_TEXT_BYTES = 50_000_000  # a YOLO file or a split list
MAX_YAML_BYTES = 1_000_000
MAX_DIRECTORY_DEPTH = 32
MAX_ZIP_ENTRIES = 1_000_000
MAX_ZIP_EXPANSION = 100  # extracted size / archive size, enforced above 1 GB
