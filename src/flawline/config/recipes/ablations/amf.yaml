# Standard softmax or AMF-Softmax (bolt-vgg).
softmax: {train: {rcnn: {classifier: softmax}}}
amf: {train: {rcnn: {classifier: amf}}}
