# HOG features and a linear SVM, on sliding windows or on the whole image.
enhance:
  use: "off"
train:
  network: {head: svm}
