"""Rows held by Dask. Imported only when a Dask input arrives."""
