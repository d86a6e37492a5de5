"""What the default panels draw. The lab and `result.animate` both use these descriptions."""
