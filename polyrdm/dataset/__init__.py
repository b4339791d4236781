"""Dataset files: reference calculations on many conformations, of one family at one level."""

from polyrdm.dataset.reading import Dataset, Part
from polyrdm.dataset.writing import merge_datasets, write_dataset

__all__ = ["Dataset", "Part", "merge_datasets", "write_dataset"]
