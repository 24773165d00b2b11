# The urothelial cancer study on CT: 17 shape features, and 93 on each of 18 images.
setting:
  resampledPixelSpacing: [1.0, 1.0, 1.0]
  binWidth: 25
imageType:
  Original: {}
  LoG: {sigma: [1.0, 2.0, 3.0, 4.0, 5.0]}
  Wavelet: {}
  Square: {}
  SquareRoot: {}
  Logarithm: {}
  Exponential: {}
featureClass:
  shape: [Compactness1, Compactness2, Elongation, Flatness, LeastAxisLength, MajorAxisLength,
          Maximum2DDiameterColumn, Maximum2DDiameterRow, Maximum2DDiameterSlice, Maximum3DDiameter,
          MeshVolume, MinorAxisLength, SphericalDisproportion, Sphericity, SurfaceArea,
          SurfaceVolumeRatio, VoxelVolume]
  firstorder:
  glcm:
  glrlm:
  glszm:
  gldm:
  ngtdm:
