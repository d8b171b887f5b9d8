# The synthetic sample that ingest generates while ingest.data names this file.
images: 440
size: 160
good_fraction: 0.5
seed: 0
