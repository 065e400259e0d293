"""Scenario suites: run an agent on each scenario, and have a judge score what it did."""
