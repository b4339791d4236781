from models_store.jobs.leases import Outcome
from models_store.jobs.specs import EnergyRequest
from polyrdm.mechanics import energies
from worker.attempt import Attempt


def run(attempt: Attempt) -> Outcome:
    spec = attempt.subject(EnergyRequest)
    return Outcome(energies(attempt.model(spec.model), spec))
