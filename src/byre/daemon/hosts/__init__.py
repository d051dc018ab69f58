"""Other machines. Each daemon owns its sessions; this one mirrors its hosts' and passes calls on to them."""
