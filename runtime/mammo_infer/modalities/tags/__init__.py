"""The rules for a DICOM header. They are apart, so that a PNG never waits for pydicom's import."""
