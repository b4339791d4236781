"""The FastAPI application."""

from typing import Any

from fastapi import Depends, FastAPI

from app.api import problems, web
from app.api.bodies import LargeBodies
from app.api.guards import OPEN_PATH, Guard, refuse_repeated_keys, refuse_unknown_parameters
from app.api.metrics import Observer
from app.api.routes import ROUTERS
from app.api.service import Service
from polyrdm import __version__


class Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Keys are checked before routing, so FastAPI does not know of them."""
        document = super().openapi()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}] if self.state.service.store.settings.keys else [{}, {"key": []}]
        document["paths"][OPEN_PATH]["get"]["security"] = []
        return document


def create_app(service: Service) -> FastAPI:
    app = Api(
        title="polyrdm",
        version=__version__,
        summary="Learned 1- and 2-electron reduced density matrices of polymers",
        description="Distances are in ångström and energies in hartree, unless a name says otherwise.",
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(refuse_unknown_parameters), Depends(refuse_repeated_keys)],
        responses=problems.documented("4XX", "5XX"),
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    problems.install(app)
    app.add_middleware(LargeBodies, files=service.store.files)
    app.add_middleware(Guard, settings=service.store.settings)
    app.add_middleware(Observer, metrics=service.metrics)
    for router in ROUTERS:
        app.include_router(router)
    web.install(app)
    return app
