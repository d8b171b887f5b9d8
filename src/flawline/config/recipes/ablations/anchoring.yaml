# Nine fixed anchors per cell, or guided anchoring (guided-rcnn).
fixed: {train: {rcnn: {anchors: fixed}}}
guided: {train: {rcnn: {anchors: guided}}}
