"""Training: the data, its batches, and the handlers around MONAI's trainer."""
