"""What brokers know of topics: offsets, retention and replicas."""
