"""Waits for half a second inside uvloop, whose library has only just been loaded."""

import asyncio

import uvloop

uvloop.install()
asyncio.run(asyncio.sleep(0.5))
