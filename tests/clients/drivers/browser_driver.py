"""The TypeScript client in a page of Chromium. Arguments: the browser, the built package."""

import asyncio
import os
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.async_api import async_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


async def main(chromium, folder):
    site = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=site.serve_forever, daemon=True).start()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = await browser.new_page()
        await page.goto(f"http://127.0.0.1:{site.server_port}/page.html")
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", int(os.environ["OGA_TEST_PORT"]), limit=2**24
        )
        await page.expose_function("toTest", lambda line: writer.write(line.encode()))
        async for line in reader:
            await page.evaluate("line => { fromTest(line) }", line.decode())
        await browser.close()


asyncio.run(main(*sys.argv[1:]))
