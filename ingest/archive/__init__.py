"""Months of logs as Parquet, written on Spark, and windows cut from them without it."""
