"""Photograph the top of the demo's report for the README: python -m tests.docs.picture"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import targetif
from targetif.experiment.retailer import simulate_retailer
from tests.conftest import ROOT
from tests.report.browser import start_browser, visit

experiment = simulate_retailer().experiment()
with TemporaryDirectory() as folder:
    page = Path(folder, "report.html")
    targetif.make_report(targetif.find_policy(experiment), experiment).save(page)
    with start_browser(Path(folder, "profile")) as browser:
        browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        visit(browser, page, width=960)
        bottom = browser.execute_script(
            "return document.querySelector('figure').getBoundingClientRect().bottom"
        )
        metrics = {"width": 960, "height": int(bottom) + 24, "deviceScaleFactor": 1.5, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        picture = Image.open(BytesIO(browser.get_screenshot_as_png()))
picture.convert("RGB").quantize(128).save(ROOT / "docs" / "report.png", optimize=True)
