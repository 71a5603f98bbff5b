"""Problems, devices, table schemas and errors."""
