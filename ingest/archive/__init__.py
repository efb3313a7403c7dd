"""Parquet archives of many days of logs, written on Spark."""
