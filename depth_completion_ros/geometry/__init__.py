"""Camera models, poses, projection and visibility."""
