"""Pull requests, through the user's own gh or glab. Everything here blocks, and so belongs in a thread of its own."""
