"""The web page and the interactive API page. Neither fetches anything from elsewhere."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

STATIC = Path(__file__).with_name("static")
_IMPORT_MAP = (STATIC / "index.html").read_bytes().split(b'"importmap">')[1].split(b"</script>")[0]
_SCRIPTS = f"script-src 'self' 'sha256-{b64encode(sha256(_IMPORT_MAP).digest()).decode()}'"
_POLICY = {"Content-Security-Policy": f"default-src 'self'; {_SCRIPTS}; base-uri 'none'; form-action 'none'"}

router = APIRouter(include_in_schema=False)


def install(app: FastAPI) -> None:
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))


@router.get("/")
def page() -> Response:
    return FileResponse(STATIC / "index.html", headers=_POLICY)


@router.get("/docs")
def interactive_api() -> Response:
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="polyrdm API",
        swagger_js_url="/swagger/swagger-ui-bundle.js",
        swagger_css_url="/swagger/swagger-ui.css",
        swagger_favicon_url="/static/icon.svg",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
