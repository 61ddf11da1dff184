"""A picture in any form, read into one grey image."""
