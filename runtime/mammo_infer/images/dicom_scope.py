"""Refuse a DICOM object whose tags say that it is not a standard 2D mammogram."""

from pydicom import Dataset, uid

from mammo_infer.errors import OutOfScopeError

# Real mammograms also arrive with no modality, or tagged as plain X-ray, scanned film or "other".
_POSSIBLE_MODALITIES = {"", "MG", "CR", "DX", "DR", "RG", "OT", "SC"}
_MODALITY_NAMES = {"CT": "CT image", "MR": "MR image", "US": "ultrasound image", "PT": "PET image"}
_RAW_CLASSES = {
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForProcessing,
    uid.BreastProjectionXRayImageStorageForProcessing,
}
_TOMOSYNTHESIS_CLASSES = {uid.BreastTomosynthesisImageStorage, uid.BreastProjectionXRayImageStorageForPresentation}


def check_tags(dataset: Dataset) -> None:
    sop_class = uid.UID(str(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or ""))
    known_class = sop_class.type == "SOP Class"
    if known_class and "Image" not in sop_class.name:
        raise OutOfScopeError(f"not an image ({sop_class.name}); send a 2D mammogram")
    modality = str(dataset.get("Modality") or "").strip().upper()
    if modality not in _POSSIBLE_MODALITIES:
        name = _MODALITY_NAMES.get(modality, "image of another modality")
        raise OutOfScopeError(f"{name}; this model reads mammograms")
    if sop_class in _RAW_CLASSES or dataset.get("PresentationIntentType") == "FOR PROCESSING":
        raise OutOfScopeError("raw (FOR PROCESSING) image; send the FOR PRESENTATION image instead")
    frames = int(dataset.get("NumberOfFrames") or 1)
    if frames > 1 or sop_class in _TOMOSYNTHESIS_CLASSES:
        raise OutOfScopeError(
            f"tomosynthesis or other multi-frame image ({frames} frames); send a 2D mammogram instead"
        )
