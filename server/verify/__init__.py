"""What POST /v1/verify takes and gives, the packs that it loads, and its audit log."""
