"""`mammo-node`: receive images from a PACS, and send reports back."""
