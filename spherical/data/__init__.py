"""Reading images and labels, and putting them on the sphere."""
