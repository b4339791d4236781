"""The web page and the interactive API page, in a real browser."""

import io
import re
from contextlib import closing

import h5py
import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect
from sqlalchemy import update

import polyrdm
from benchmarks.flexible.alkanes import coil
from models_store.settings import Settings
from models_store.store import Store
from models_store.tables import Job
from polyrdm.structure import Structure
from polyrdm.xyz import write_xyz
from tests.service.browsing import PHONE, box, choose_file, chromium, figure, press, watched
from tests.service.harness import Service, checked
from tests.service.samples import HF, LADDER
from tests.service.servers import until

pytestmark = pytest.mark.slow

THIRTEEN = " ".join(f"{1.25 + step / 200:.3f}" for step in range(13))
DISTANCES = "Distances, in ångström"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser, service):
    with watched(browser, service.url) as opened:
        yield opened


def shown_job(page):
    expect(page.locator("[data-job]")).to_be_visible()
    return page.locator("[data-job]").get_attribute("data-job")


def pixels(page, is_wanted):
    """How many of the molecule's have such a red, green and blue."""
    return is_wanted(*imread(io.BytesIO(page.locator(".viewer").screenshot())).T[:3]).sum()


def pink(red, green, blue):
    return (red > green + 0.4) & (blue > green + 0.3)


def test_from_a_pdb_file_to_coloured_charges_a_spectrum_and_the_matrix(page, service, tmp_path):
    polyrdm.build("[*]CCO[*]", monomers=3, seed=1).save(path := tmp_path / "ether.pdb")
    page.goto("/")
    box(page, "Structure file").set_input_files(path)
    expect(page.locator(".viewer")).to_have_attribute("data-atoms", "23")
    assert pixels(page, lambda red, green, blue: blue > red + 0.3) == 0
    box(page, "Spectrum").check()
    press(page, "Predict")
    expect(page.get_by_role("heading", name="flexible, C6H14O3 from ether.pdb")).to_be_visible()
    expect(page.locator(".legend")).to_contain_text("Mulliken")
    assert pixels(page, lambda red, green, blue: blue > red + 0.3) > 100
    box(page, "Colour by").select_option("Expected error")
    expect(page.locator(".legend")).to_contain_text("Expected error")
    expect(page.get_by_role("img", name="total, C, H, O by eV")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Dense .npy")
    expected = polyrdm.predict("flexible", structure=path).rdm1.dense()
    assert np.load(download.value.path()) == pytest.approx(expected, abs=1e-6)


def test_from_a_smiles_to_a_learned_model_and_its_prediction(page):
    page.goto("/#make/learn")
    typed = {
        "Name": "paged",
        "SMILES": "[*]CC[*]",
        "Method": "hf",
        "Basis": "sto-3g",
        "Most references": "10",
    }
    for label, text in typed.items():
        box(page, label).fill(text)
    expect(page.locator(".cost")).to_contain_text("At most about")
    press(page, "Start")
    page.get_by_role("link", name="Predict with it").click(timeout=900_000)
    box(page, "SMILES").fill("[*]CC[*]")
    box(page, "Monomers").fill("4")
    press(page, "Build")
    expect(page.get_by_text("C8H18, 26 atoms")).to_be_visible()
    box(page, "Allow extrapolation").check()
    press(page, "Predict")
    expect(figure(page, "n_orbitals")).to_have_text("58")


def test_a_refusals_atoms_are_shown_on_the_molecule(page):
    chain = coil(4, 0)
    clashing, bent = chain.positions.copy(), chain.positions.copy()
    clashing[1] = clashing[2] + 0.1
    bent[1] -= 0.25 * (bent[1] - bent[0])
    page.goto("/")
    choose_file(page, "Structure file", "clash.xyz", write_xyz(Structure(chain.elements, clashing)).encode())
    expect(page.get_by_text("in pink: 1, 2")).to_be_visible()
    until(lambda: pixels(page, pink) > 100)
    choose_file(page, "Structure file", "bent.xyz", write_xyz(Structure(chain.elements, bent)).encode())
    expect(page.get_by_role("heading", name="bent.xyz")).to_be_visible()
    press(page, "Predict")
    expect(page.get_by_role("alert")).to_contain_text("tick “Allow extrapolation”")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_text("in pink: 0, 1")).to_be_visible()
    until(lambda: pixels(page, pink) > 100)


def test_frames_are_stepped_through(page, service):
    page.goto("/")
    choose_file(
        page, "Structure file", "run.xyz", "".join(write_xyz(coil(4, seed)) for seed in range(3)).encode()
    )
    page.get_by_label("Frame 0, of 0 to 2").fill("2")
    box(page, "Frames").fill("0,2")
    press(page, "Predict")
    page.get_by_role("slider", name="Frame 0", exact=True).fill("1")
    dipoles = service.get(f"/v1/jobs/{shown_job(page)}")["result"]["dipole_debye"]
    expect(page.get_by_role("slider", name="Frame 2")).to_be_visible()
    expect(figure(page, "dipole_debye")).to_have_text(f"{np.linalg.norm(dipoles[1]):.3f}")


def test_a_chain_is_edited_by_mouse_and_by_keyboard(page, service):
    page.goto("/#predict/polyethylene")
    box(page, "Monomers").fill("8")
    box(page, "Selected distance").fill("1,35")
    lane = page.locator("[data-join='5']").bounding_box()
    page.mouse.move(lane["x"] + 5, lane["y"] + lane["height"] / 2)
    page.mouse.down()
    page.mouse.move(lane["x"] + 5, lane["y"] + lane["height"] / 4, steps=3)
    page.mouse.up()
    box(page, "Strain of each join").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Predict").focus()
    page.keyboard.press("Enter")
    expect(figure(page, "n_electrons")).to_have_text("130")
    expect(page.get_by_role("button", name="Predict")).to_be_focused()
    distances = np.full(15, 1.282)
    distances[[0, 5, 7]] = 1.35, 1.1 * 1.282, 1.302
    assert service.get(f"/v1/jobs/{shown_job(page)}/request")["distances"] == pytest.approx(
        distances, abs=0.005
    )
    expect(page.locator(".heat")).to_be_visible()
    red = (
        "([x, y]) => document.querySelector('.heat canvas').getContext('2d').getImageData(x, y, 1, 1).data[0]"
    )
    until(lambda: page.evaluate(red, [1, 1]) > 240 and page.evaluate(red, [1, 1190]) < 100)


@pytest.mark.parametrize("text", ["0", "-1.3", "", "1.3l"])
def test_a_distance_that_cannot_be_used_stops_the_prediction(page, text):
    page.goto("/#predict/polyethylene")
    box(page, "Selected distance").fill(text)
    press(page, "Predict")
    expect(page.get_by_role("alert").filter(has_text=f"Distance 0: “{text}” is no")).to_have_count(2)
    assert page.url.endswith("#predict/polyethylene")
    box(page, "Selected distance").fill("1.3")
    press(page, "Predict")
    expect(figure(page, "n_electrons")).to_be_visible()


def test_nothing_typed_is_lost(page):
    page.goto("/#predict/polyethylene")
    box(page, DISTANCES).fill(THIRTEEN)
    expect(page.get_by_role("alert")).to_contain_text("need 27 distances, not 13")
    box(page, "Monomers").fill("7")
    box(page, "Bond orders").check()
    page.get_by_label("Stretch, ").fill("0.02")
    expect(box(page, "Selected distance")).to_have_value("1.275")
    box(page, "Model").select_option("polyamide")
    expect(box(page, DISTANCES)).to_have_value("")
    page.go_back()
    page.reload()
    expect(box(page, DISTANCES)).to_have_value(THIRTEEN)
    expect(box(page, "Bond orders")).to_be_checked()
    press(page, "Random")
    press(page, "Back to what was typed")
    expect(box(page, DISTANCES)).to_have_value(THIRTEEN)


def test_pasted_distances_are_read_or_refused_as_a_table_is(page):
    page.goto("/#predict/polyethylene")
    box(page, "Monomers").fill("7")
    heading = " ".join(f"d{number}" for number in range(13))
    column, commas = (
        THIRTEEN.replace(" ", "\n").replace(".", ","),
        THIRTEEN.replace(" ", "; ").replace(".", ","),
    )
    for first, text in enumerate(
        (column, commas, f"{heading}\n{THIRTEEN}", f"[{THIRTEEN.replace(' ', ', ')}]"), 1
    ):
        box(page, DISTANCES).fill(text.replace("250", f"25{first}"))
        expect(box(page, "Selected distance")).to_have_value(f"1.25{first}")
    for text, said in (
        (THIRTEEN + " 1.3", "not 14"),
        (THIRTEEN.replace("1.300", "1.3l"), "'1.3l' is not a number"),
        (" ".join(["128.2"] * 13), "128.2"),
    ):
        box(page, DISTANCES).fill(text)
        expect(page.get_by_role("alert")).to_contain_text(said)


def test_a_result_belongs_to_its_request_and_has_an_address(page, browser, service):
    page.goto("/#predict/polyethylene")
    held = []
    page.route("**/v1/relaxations", lambda route: held.append(route))
    box(page, "Monomers").fill("20")
    press(page, "Relax")
    box(page, "Monomers").fill("7")
    press(page, "Predict")
    expect(figure(page, "n_orbitals")).to_have_text("256")
    with page.expect_response("**/v1/relaxations") as late:
        held[0].continue_()
    service.wait(late.value.json()["id"])
    box(page, "Monomers").fill("9")
    expect(page.get_by_text("not of what the form holds now")).to_be_visible()
    expect(page.get_by_role("heading", name="polyethylene, 7 monomers · prediction")).to_be_visible()

    with watched(browser, service.url) as colleague:
        colleague.goto(page.url)
        press(colleague, "Put its request in the form")
        expect(box(colleague, "Monomers")).to_have_value("7")
        expect(colleague.get_by_text("not of what the form holds now")).to_be_hidden()
        press(colleague, "Relax")
        expect(figure(colleague, "tension_nn")).to_have_text("0.000")
        expect(box(colleague, "Selected distance")).not_to_have_value("1.282")
        expect(colleague.get_by_text("not of what the form holds now")).to_be_hidden()


def test_on_a_phone_a_finger_stretches_nothing_and_answers_come_into_view(browser, service):
    with watched(browser, service.url, **PHONE) as page:
        page.goto("/#predict/polyethylene")
        (lane := page.locator("[data-join='5']")).scroll_into_view_if_needed()
        place, touch = lane.bounding_box(), page.context.new_cdp_session(page)
        for kind, rise in (("touchStart", 0), ("touchMove", 5), ("touchMove", 40)):
            points = [{"x": place["x"] + 2, "y": place["y"] + place["height"] / 2 - rise}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        expect(page.get_by_text("Distance 5, from")).to_be_visible()
        expect(box(page, DISTANCES)).to_have_value("")
        press(page, "Predict")
        expect(page.get_by_role("heading", name="· prediction")).to_be_in_viewport()
        expect(page.locator(".heat")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        box(page, "Selected distance").fill("2.4")
        press(page, "Predict")
        expect(page.get_by_role("alert")).to_contain_text("Distance 5: 2.4 Å")
        expect(page.get_by_role("alert")).to_be_in_viewport()


def test_a_long_chain_is_shown_a_window_at_a_time_and_its_figures_outlast_its_file(page, service, model):
    job = service.run("/v1/predictions", model=model, monomers=2000, properties=["bond_orders"])
    page.goto(f"/#jobs/{job['id']}")
    page.get_by_label("Window of").fill("1000")
    expect(page.get_by_text("Blocks 1000 to 1639")).to_be_visible()
    expect(page.get_by_text(f"50 of {len(job['result']['bond_orders']):,}")).to_be_visible()
    press(page, "Molden")
    expect(page.get_by_role("alert")).to_contain_text("limited to")
    with closing((store := Store(Settings(**service.settings))).database), store.write() as change:
        change.session.execute(update(Job).filter_by(id=job["id"]).values(expires=0))
    until(lambda: service.get(f"/v1/jobs/{job['id']}")["file"] is None)
    page.reload()
    expect(page.get_by_text("matrices have expired")).to_be_visible()
    expect(figure(page, "n_orbitals")).to_have_text("4,000")


def test_jobs_are_followed_cancelled_and_retried(page, service):
    level = {"method": "b3lyp", "grid_level": 9}
    job = service.submit(
        "/v1/datasets", name="followed", family="polyethylene", monomers=7, count=2, level=level
    )
    try:
        page.goto("/#datasets/followed")
        expect(page.get_by_text("0 of 2")).to_be_visible()
        page.goto("/#jobs")
        row = page.get_by_role("row").filter(has_text="followed")
        row.get_by_role("button", name="Cancel").click()
        row.get_by_role("button", name="Retry").dispatch_event("click", {"detail": 2})
        box(page, "Status").select_option("cancelled")
        row.get_by_role("link").click()
        expect(page.get_by_role("link", name="row 1")).to_be_visible()
        assert service.get(f"/v1/jobs/{job}")["status"] == "cancelled"
        checked(service.http.post(f"/v1/jobs/{job}/retry"))
        press(page, "Cancel")
        expect(page.get_by_role("button", name="Retry")).to_be_focused()
        page.go_back()
        expect(box(page, "Status")).to_have_value("cancelled")
    finally:
        service.http.post(f"/v1/jobs/{job}/cancel")


def test_a_view_that_was_opened_in_an_outage_recovers(page):
    page.route("**/v1/**", lambda route: route.abort())
    page.goto("/#models/polyethylene")
    expect(page.get_by_role("alert")).to_have_text("The service does not answer.")
    page.unroute("**/v1/**")
    expect(page.get_by_text("900 rows of chains of 14 blocks")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_dataset_and_a_model_are_made_scored_compared_and_deleted(page, model):
    def start(form, typed):
        page.goto(f"/#make/{form}")
        if form == "compute":
            box(page, "Of").select_option(LADDER["name"])
        for label, text in typed.items():
            box(page, label).fill(text)
        expect(page.locator(".cost")).to_contain_text("of one core")
        press(page, "Start")
        expect(page.locator(".status").first).to_have_text("succeeded")

    start(
        "compute",
        {"Name": "twin", "Monomers": "5", "Rows": "8", "Method": HF["method"], "Basis": HF["basis"]},
    )
    start("train?datasets=twin", {"Name": "twin"})
    expect(page.get_by_role("cell", name="holdout")).to_be_visible()
    start("evaluate?model=twin", {"Energies to compute": "1"})
    expect(page.get_by_role("cell", name=re.compile("of 1 row$"))).to_be_visible()
    page.goto("/#compare")
    for name in ("twin", model):
        box(page, name).click()
        expect(page.get_by_role("columnheader", name=name)).to_be_visible()

    page.goto("/#models/twin")
    box(page, "Trained on").get_by_role("link", name="twin").click()
    expect(page.get_by_role("cell", name="trained")).to_be_visible()
    press(page, "Matrix")
    picture = page.get_by_role("img", name="matrix of twin")
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("delete that model first")
    with page.expect_response(re.compile("kind=analysis")):
        page.goto("/#models/twin")
    page.get_by_role("link", name="Its jobs").click()
    expect(page.get_by_role("cell", name="evaluation")).to_be_visible()
    expect(page.get_by_role("cell", name="analysis")).to_have_count(0)
    page.go_back()
    press(page, "Delete")
    expect(page.locator(".entries").get_by_text("twin")).to_have_count(0)


def test_text_from_an_imported_file_stays_text(page, service, dataset):
    markup, content = "<b id='made'>PySCF</b>", service.download(f"/v1/datasets/{dataset}/export")
    with h5py.File(content, "r+") as file:
        file.attrs["program"] = markup
    page.goto("/#make/import-dataset")
    choose_file(page, "File", "marked-up.h5", content.getvalue())
    press(page, "Start")
    page.get_by_role("link", name="marked-up").click()
    expect(page.get_by_text(markup)).to_be_visible()
    expect(page.locator("#made")).to_have_count(0)


def test_the_api_page_runs_an_example_offline(page):
    page.goto("/docs")
    page.get_by_text("Write any chain as XYZ").click()
    press(page, "Execute")
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")


def test_the_page_works_behind_an_api_key(browser, tmp_path, new_settings):
    with Service(tmp_path, api_keys="secret", **new_settings()) as service:
        with watched(browser, service.url, http_credentials={"username": "me", "password": "guess"}) as page:
            assert page.goto("/").status == 401
        with watched(browser, service.url, http_credentials={"username": "me", "password": "secret"}) as page:
            page.goto("/#predict/polyethylene")
            press(page, "Predict")
            expect(figure(page, "n_orbitals")).to_have_text("508")
