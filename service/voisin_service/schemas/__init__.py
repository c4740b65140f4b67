"""The types of requests and answers, from which the OpenAPI document is generated."""
