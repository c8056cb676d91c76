"""Speed against other libraries, and as users meet it. `make bench` runs it all."""
