"""The routes, one module a resource."""

from app.api.routes import (
    analyses,
    chains,
    datasets,
    downloads,
    evaluations,
    families,
    health,
    heat_maps,
    imports,
    jobs,
    learning,
    mechanics,
    models,
    predictions,
    references,
    structures,
)

ROUTERS = [
    predictions.router,
    references.router,
    structures.router,
    jobs.router,
    downloads.router,
    heat_maps.router,
    families.router,
    imports.router,
    datasets.router,
    learning.router,
    models.router,
    evaluations.router,
    mechanics.router,
    analyses.router,
    chains.router,
    health.router,
]
