"""From a record to Cluster API objects, and from objects to what they show. No I/O."""
