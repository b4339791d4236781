import os

# The tests' molecules are so small that a second thread only costs time.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption(
        "--stack",
        choices=("embedded", "servers"),
        default="embedded",
        help="what the service runs on; `servers` starts a private PostgreSQL and Redis",
    )
    parser.addoption("--fuzz", type=int, default=5, help="schemathesis's examples for each route")
