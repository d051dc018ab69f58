"""The sandbox. This package works out what a program may do, and `warden` holds it to that."""
