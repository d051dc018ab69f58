"""The HTTP API and the page. Only `server` and what it imports load aiohttp, which is slow to import."""
