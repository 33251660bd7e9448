"""Take a screenshot of a report: `python benchmarks/report_screenshot.py RUN/report.html docs/report.png`."""

import argparse
from pathlib import Path

import chromium


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--view", default="", help="the end of the URL, as in '?verdict=failing'")
    parser.add_argument("--size", nargs=2, type=int, default=(1280, 900), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--dark", action="store_true")
    options = parser.parse_args()
    with chromium.start() as browser:
        chromium.emulate(browser, *options.size, dark=options.dark)
        browser.get(options.page.resolve().as_uri() + options.view)
        browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        options.image.write_bytes(browser.get_screenshot_as_png())


if __name__ == "__main__":
    main()
