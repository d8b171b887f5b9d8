# The four IoU-based box losses (endcap-yolov4).
iou: {train: {loss: {box: iou}}}
giou: {train: {loss: {box: giou}}}
diou: {train: {loss: {box: diou}}}
ciou: {train: {loss: {box: ciou}}}
