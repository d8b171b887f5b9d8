# Squared loss, or KL loss with standard NMS or Softer-NMS (fabric-yolov3).
squared-loss: {train: {nms: plain, loss: {box: squared}}}
kl-loss: {train: {nms: plain, loss: {box: kl}}}
softer-nms: {train: {nms: softer, loss: {box: kl}}}
