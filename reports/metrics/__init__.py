"""A run's figures while it goes on, for Prometheus and for OpenTelemetry collectors."""
