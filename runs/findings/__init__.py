"""From answers to findings: judged, grouped by cause, shrunk, and made repeatable."""
