"""Why a bundle answered as it did."""
