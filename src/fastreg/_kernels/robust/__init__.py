"""Huber, RANSAC and Theil-Sen."""
