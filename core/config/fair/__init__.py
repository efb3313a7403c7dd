"""The FairScheduler's settings: its properties in yarn-site.xml, and its allocation file, which is kept as more."""
