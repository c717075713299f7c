"""What system tests are written with. docs/testing.md shows how."""
