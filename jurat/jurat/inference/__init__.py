"""The statistics behind comparisons, early stopping, calibration and ranking. docs/statistics.md gives each method."""
