# Three pyramid levels, or a fourth at stride 4 (glass-yolov3, fabric-yolov3).
three: {anchors: {k: 9, strides: [8, 16, 32]}}
four: {anchors: {k: 12, strides: [4, 8, 16, 32]}}
