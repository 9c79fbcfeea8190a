"""Completed frames as files for other tools: images, clouds, a video, a fused map."""
