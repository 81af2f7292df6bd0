"""A small fake of the Glance, Nova, Neutron, Cinder, Octavia and Manila calls in use."""
