"""The routes, one module a resource."""

from app.routes import (
    datasets,
    downloads,
    evaluations,
    families,
    health,
    imports,
    jobs,
    models,
    predictions,
    references,
)

ROUTERS = [
    predictions.router,
    references.router,
    jobs.router,
    downloads.router,
    families.router,
    imports.router,
    datasets.router,
    models.router,
    evaluations.router,
    health.router,
]
