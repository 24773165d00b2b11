"""Quality control of registration and calibration: a picture a subject, and a report section."""

from somlvq.report.quality.picture import picture_path, subject_picture
from somlvq.report.quality.section import quality_sections

__all__ = ["picture_path", "quality_sections", "subject_picture"]
