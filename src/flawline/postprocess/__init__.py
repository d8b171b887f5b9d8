"""From a network's raw outputs to detections: NMS, tiles, merging, anomalies and polygons."""
