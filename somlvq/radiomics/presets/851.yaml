# The testicular tumour study on T2-weighted MRI: 14 shape features, and 93 on each of 9 images.
setting:
  normalize: true
  normalizeScale: 100
  resampledPixelSpacing: [0.46875, 0.46875, 3.0]
  binWidth: 25
imageType:
  Original: {}
  Wavelet: {}
