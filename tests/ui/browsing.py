"""A browser tab on an engine, which remembers every complaint of its console."""

from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

AXE = Path(__file__).parents[2] / "plugins/web/ui/node_modules/axe-core/axe.min.js"
HOSTILE = '<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>, "=1+1"'
TRAIN = """
def process(lr, steps):
    for step in range(steps):
        yield {"loss": 1 / (1 + lr * step), "seen": 100 * (step + 1)}
    return {"score": lr * steps}
"""


class Tab:
    def __init__(self, page, engine):
        self.page, self.engine = page, engine
        self.complaints, self.refusals = [], []
        page.on("console", self._hear)
        page.on("pageerror", lambda error: self.complaints.append(str(error)))

    def _hear(self, message):
        # Chromium itself reports each answer from 400 up, even one that the page deals with.
        text = message.text.replace("HTTP Authentication failed", "status of 401")  # of a socket
        expected = any(f"status of {status}" in text for status in self.refusals)
        if message.type == "error" and not expected:
            self.complaints.append(message.text)

    def sign_in(self, token):
        reply = self.page.request.post(f"{self.engine.url}/api/v1/session", data={"token": token})
        assert reply.ok, reply.text()

    def open(self, path):
        self.page.goto(self.engine.url + path)
        return self.page

    @property
    def view(self):
        return dict(parse_qsl(urlsplit(self.page.url).query))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def figure(self, name):
        return self.page.get_by_role("figure", name=name, exact=True)

    def chart(self, name):
        return self.figure(name).get_by_role("application")

    def column(self, title):
        """The cells under a heading of the table."""
        headings = self.page.get_by_role("columnheader")
        expect(headings.get_by_text(title, exact=True)).to_be_visible()
        return self.page.locator(f"td:nth-child({headings.all_inner_texts().index(title) + 1})")

    def confirm(self, verb):
        self.page.get_by_role("dialog").get_by_role("button", name=verb).click()

    def drag(self, target, start, end):
        """Drag between two points, given as shares of the target's width and height."""
        target.scroll_into_view_if_needed()
        box, mouse = target.bounding_box(), self.page.mouse
        for (across, down), press in ((start, mouse.down), (end, mouse.up)):
            mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"], steps=2)
            press()

    def assert_accessible(self):
        self.page.evaluate(AXE.read_text())
        for scheme in ("dark", "light"):
            self.page.emulate_media(color_scheme=scheme)
            found = self.page.evaluate(
                "axe.run({resultTypes: ['violations']}).then((report) => report.violations)"
            )
            serious = [
                (scheme, finding["id"], node["html"], node["failureSummary"])
                for finding in found
                if finding["impact"] in ("serious", "critical")
                for node in finding["nodes"]
            ]
            assert not serious


def sweep(engine, flow, **lists):
    """The finished runs for the values of one parameter."""
    ((name, values),) = lists.items()
    runs = engine.client.sweep(flow, [{"params": {name: value}} for value in values])
    return [run.wait(60) for run in runs]
