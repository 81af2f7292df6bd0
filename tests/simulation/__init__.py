"""Two conductors under chosen interleavings, kills, stalls and outages.

The driver, Magnum's handlers, periodic jobs and objects, and the SQL are real. So that a schedule
is quick and repeats exactly, the API server, Cluster API's controllers, the cloud and the clock
are models in memory. tests/operations checks the same rules against the real API server.
"""
