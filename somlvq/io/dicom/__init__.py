"""DICOM: headers, series, pixels, and the two kinds of outline."""
