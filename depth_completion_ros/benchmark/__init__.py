"""What `depth-completion benchmark` measures. Ratios within a run carry between machines."""
