# Three k-means initializations, and YOLOv4's COCO anchors (endcap-yolov4, fabric-yolov3).
random: {anchors: {start: random}}
farthest: {anchors: {start: farthest}}
kmeans-plus-plus: {anchors: {start: kmeans++}}
coco:
  anchors:
    shapes: [[12, 16], [19, 36], [40, 28], [36, 75], [76, 55], [72, 146], [142, 110], [192, 243], [459, 401]]
