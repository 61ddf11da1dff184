"""Models that were trained elsewhere: reading their files, and finding out how they want to be fed."""
