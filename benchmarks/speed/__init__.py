"""polyrdm against its peers, in one run, on the same cores, on geometries drawn afresh."""
