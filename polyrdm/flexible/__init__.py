"""The flexible model: it learns the Fock operator of any structure, and solves that for D."""
