"""The page that sets our figures beside those of the two papers."""
