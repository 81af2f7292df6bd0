"""From the current record and a request to the next record, or to a Refusal."""
