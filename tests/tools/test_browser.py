"""Loads a report in Chromium, and asks the browser what it drew."""

import html
import json
import re
import shutil
import sys

from logs import REAL_LOG
from programs import SKIPPED, ProgramTest, main, run, weir

CHROMIUM = shutil.which("chromium")
NAME = '<img src=x onerror=alert(1)> & "it\'s" <!-- é.csv.gz'
# The report has no script, so a second page looks at it through a frame.
OBSERVER = """<!DOCTYPE html><iframe src=page.html width=1100 height=900></iframe><pre></pre>
<script>
onload = () => {
  const page = frames[0].document;
  const drawn = (selector) => [...page.querySelectorAll(selector)].filter((element) => {
    const box = element.getBoundingClientRect();
    return box.width > 500 && box.height > 10;
  });
  const charts = () => drawn("svg").map((chart) => chart.getAttribute("aria-label"));
  const seen = {
    heading: page.querySelector("h1").innerText,
    peak: page.querySelector("#peak-value").innerText,
    sections: drawn("section").map((section) => section.id),
    colours: new Set(drawn(".area").map((area) => frames[0].getComputedStyle(area).fill)).size,
    outside: page.querySelectorAll("script, link, [src], a:not([href^='#'])").length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    charts: charts(),
  };
  page.querySelector("[for=by-lines]").click();
  seen.charts.push(...charts());
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


class Browser(ProgramTest):
    def test_the_page_is_drawn_and_a_file_name_stays_text(self):
        log = shutil.copy(REAL_LOG, self.folder / NAME)
        self.assert_exits(weir("report", log, "-o", self.folder / "page.html"))
        observer = self.folder / "observer.html"
        observer.write_text(OBSERVER)
        result = run(
            CHROMIUM,
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--allow-file-access-from-files",
            f"--user-data-dir={self.folder / 'profile'}",
            "--dump-dom",
            observer.as_uri(),
        )
        seen = re.search("<pre>(.*)</pre>", self.assert_exits(result).stdout)[1]
        self.assertEqual(
            json.loads(html.unescape(seen)),
            {
                "heading": NAME,
                "peak": "1.21 GiB",
                "sections": ["chart", "peak", "advice", "sizes", "unfreed", "streams", "failures"],
                "colours": 5,
                "outside": 0,
                "overflows": False,
                "charts": ["Live bytes by time", "Live bytes by line of the log"],
            },
        )


if not CHROMIUM:
    print("skipped: chromium is not installed")
    sys.exit(SKIPPED)
main()
