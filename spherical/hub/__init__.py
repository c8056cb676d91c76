"""Publishing runs to a Hugging Face bucket, and fetching them. docs/publishing.md has the layout."""
