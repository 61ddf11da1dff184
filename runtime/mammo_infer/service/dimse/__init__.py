"""DICOM's own network protocol."""
