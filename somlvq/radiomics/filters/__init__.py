"""The image filters. Each yields its images' values at the region's voxels only."""
