"""Scenario suites: run an agent on each scenario, and have rules or a judge score what it did."""
