"""A model of few rows errs far more than its fits expect, yet purifies well."""

from tests.service.samples import ladder_chain, plain_molecule


def test_it_serves_an_ordinary_long_chain_and_knows_its_worst_block(service, model):
    job = service.run("/v1/predictions", model=model, monomers=50, purify=False)
    worst = abs(service.matrix(job) - plain_molecule(ladder_chain(50)).RHF().run().make_rdm1()).max()
    assert 1 / 3 < worst / job["result"]["worst_block"]["estimated_rmse"] < 3
