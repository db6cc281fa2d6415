"""Stochastic Retinal Defect Injection, and a phantom with known geometry."""
