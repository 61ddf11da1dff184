"""The toolchain: manifests and a recipe in, a verified bundle out."""
