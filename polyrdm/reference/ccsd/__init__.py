"""Closed-shell CCSD and its density matrices, in single precision on NumPy's BLAS.

Only the amplitude equations are written out. The lambda equations, the 1-RDM and the 2-RDM are
derivatives of their Lagrangian, and are taken in reverse mode.
"""
