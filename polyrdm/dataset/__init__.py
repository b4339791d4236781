"""Dataset files: reference calculations at one level, on one family's chains or on any structures."""

from polyrdm.dataset.reading import Dataset, Part
from polyrdm.dataset.writing import merge_datasets, write_dataset

__all__ = ["Dataset", "Part", "merge_datasets", "write_dataset"]
