"""From an image to the networks' inputs. Training calls this code too."""
