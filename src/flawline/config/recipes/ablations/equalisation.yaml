# CLAHE by grid or by block size, global histogram equalization, or none (endcap-yolov4).
none: {enhance: {use: "off"}}
global: {enhance: {use: "on", chain: [{op: equalize}]}}
clahe-grid: {enhance: {use: "on", chain: [{op: clahe, grid: 13}]}}
clahe-blocks: {enhance: {use: "on", chain: [{op: clahe, block: 13}]}}
