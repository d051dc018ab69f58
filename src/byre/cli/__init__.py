"""The command line. Its common path loads the standard library only, because scripts call it constantly."""
