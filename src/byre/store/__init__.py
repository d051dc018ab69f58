"""What byre keeps on disk: the SQLite database and the screen snapshots."""
