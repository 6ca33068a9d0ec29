"""Training and measuring the scout, the network that checks each picture and finds its lungs."""
