"""Compiled integrals over Gaussians, for what libcint would take too long over."""
