"""Why an application, an attempt or a container ended, or a node left."""
