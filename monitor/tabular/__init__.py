"""Users' CSV and Parquet files: `tables` reads any, and names the line at fault; `columns` reads large ones quickly.

Imports only root modules.
"""
