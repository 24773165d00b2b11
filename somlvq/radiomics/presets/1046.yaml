# The kidney cancer grading study on CT: 14 shape features, and 86 on each of 12 images.
setting:
  normalize: true
  normalizeScale: 100
  resampledPixelSpacing: [1.0, 1.0, 1.0]
  binWidth: 25
imageType:
  Original: {}
  LoG: {sigma: [2.0, 4.0, 6.0]}
  Wavelet: {}
featureClass:
  shape:
  firstorder:
  glcm: [Autocorrelation, ClusterProminence, ClusterShade, ClusterTendency, Contrast, Correlation,
         DifferenceAverage, DifferenceEntropy, DifferenceVariance, Id, Idm, Idmn, Idn, Imc1, Imc2,
         InverseVariance, JointAverage, JointEnergy, JointEntropy, MaximumProbability, SumEntropy,
         SumSquares]
  glrlm:
  glszm:
  gldm:
