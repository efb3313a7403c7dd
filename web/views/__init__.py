"""What the web page shows, as plain data. Times that it draws are epoch ms; the rest are as in the tables."""
