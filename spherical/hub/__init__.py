"""Publishing runs to a Hugging Face bucket, and fetching them."""
