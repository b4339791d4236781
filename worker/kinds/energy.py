from models_store.answers import EnergyRequest
from models_store.leases import Outcome
from polyrdm.mechanics import energies
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.spec(EnergyRequest)
    return Outcome(energies(attempt.model(spec.model), spec))
