"""MIOpen's naive convolution: the MAC limit, the occupancy model and Find policies."""
