"""A run's page resumes it, charts its usage, and slides through its images."""

from playwright.sync_api import expect

from harness import PATIENCE, stream

DRAW = """
import os, time
from fluksio import load_checkpoint, save_artifact, save_checkpoint
def process(gate):
    resumed = load_checkpoint()
    for step in range(3 if resumed else 0, 5):
        while step == 4 and not os.path.exists(gate):
            time.sleep(0.02)
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="{step + 1}" height="1"/>'
        gif = b"GIF89a" + bytes.fromhex("0100010080" + "00" * 8)
        gif += bytes.fromhex("2c00000000010001000002024401003b")
        yield {"sample": save_artifact(svg.encode(), "a.svg"), "dot": save_artifact(gif)}
        if step == 2:
            save_checkpoint(b"")
            raise ValueError("broken")
"""


def test_a_resumed_run_shows_its_images_and_its_usage_as_it_goes(tab, engine, tmp_path):
    def shows(step):
        image = tab.figure("sample").get_by_role("img", name=f"sample at step {step}")
        expect(image).to_have_js_property("naturalWidth", step + 1)

    ports = [stream("sample:image"), stream("dot:image")]
    failed = engine.run(engine.single(DRAW, ports, {"gate:str": str(tmp_path / "gate")}))
    page = tab.open(f"/runs/{failed.id}")
    shows(2)
    tab.button("Resume").click()
    shows(3)
    expect(tab.region("Nodes")).to_contain_text(f"resumed from a checkpoint of run {failed.id}")
    expect(tab.figure("dot").get_by_role("img")).to_have_js_property("naturalWidth", 1)
    expect(tab.figure("Memory")).to_contain_text("peak")
    expect(tab.figure("GPU")).to_have_count(0)

    slider = page.get_by_role("slider", name="Step of sample")
    slider.press("Home")
    shows(0)
    (tmp_path / "gate").touch()
    assert engine.client.run(page.url.rpartition("/")[2], PATIENCE)["status"] == "ok"
    expect(tab.figure("sample")).to_contain_text("5 images")
    slider.press("ArrowRight")
    shows(1)
    slider.press("End")
    shows(4)
    expect(tab.button("Resume")).to_have_count(0)
    tab.assert_accessible()
