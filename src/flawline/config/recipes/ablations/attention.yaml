# With or without squeeze-and-excitation (glass-yolov3).
without: {train: {network: {attention: false}}}
attention: {train: {network: {attention: true}}}
