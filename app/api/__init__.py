"""The HTTP service: its routes, the page, and the threads that run beside them."""
