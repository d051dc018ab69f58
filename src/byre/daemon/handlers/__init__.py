"""One method for each operation, which hands it to a use case."""
