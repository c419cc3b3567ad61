"""Sign design (RED): take artwork apart, learn its patterns and their reader, assess and print them."""
