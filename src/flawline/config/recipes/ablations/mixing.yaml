# Mosaic, CutMix or neither (endcap-yolov4).
neither: {augment: {mosaic: 0.0, cutmix: 0.0}}
mosaic: {augment: {mosaic: 0.5, cutmix: 0.0}}
cutmix: {augment: {mosaic: 0.0, cutmix: 0.5}}
