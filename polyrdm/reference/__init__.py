"""Reference calculations: the DFT, HF and CCSD density matrices that models learn from."""

from polyrdm.reference.run import Reference, run_reference

__all__ = ["Reference", "run_reference"]
