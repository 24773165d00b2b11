# For calibrated units, which are kept: 14 shape features, and 91 on each of 3 images.
setting:
  voxelArrayShift: 1000  # air is zero, so that energy grows with density
  resampledPixelSpacing: [2.0, 2.0, 2.0]
  binCount: 31  # a prime, so that whole-number intensities seldom lie on a bin's edge
  minimumROIDimensions: 0
imageType:  # no wavelets: they change when an axis is flipped
  Original: {}
  LoG: {sigma: [2.0, 4.0]}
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
  ngtdm:
