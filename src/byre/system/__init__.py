"""What differs between machines: paths, sockets, processes, boot identity."""
