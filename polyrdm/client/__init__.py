"""The HTTP client of the service."""

from polyrdm.client.client import Client
from polyrdm.client.connection import Refused, Unavailable
from polyrdm.client.job import Job, JobFailed
from polyrdm.client.records import DatasetEntry, ModelEntry, StructureEntry

__all__ = [
    "Client",
    "DatasetEntry",
    "Job",
    "JobFailed",
    "ModelEntry",
    "Refused",
    "StructureEntry",
    "Unavailable",
]
