"""A stand-in for the controllers of Cluster API and its OpenStack and Helm providers."""
