"""Files, folders and manifests, as a list of images to analyse."""
