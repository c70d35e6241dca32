"""Connections to brokers, and the requests and error codes that aiokafka lacks."""
